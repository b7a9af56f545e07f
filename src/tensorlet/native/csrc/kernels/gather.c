// Picking slices of a tensor by their indices.
#include "copy.h"

enum { PREFETCH_DISTANCE = 24 };

// Even a short slice may lie in two cache lines. The processor itself fetches the middle of a long one.
INLINE void prefetch_slice(const char *slice, int64_t bytes) {
    __builtin_prefetch(slice), __builtin_prefetch(slice + bytes - 1);
}

// For each of some tables in turn, the slices that its indices pick. A group of tables shares its indices.
typedef struct {
    char *to;
    const char *from;
    const Tensor *indices;
    int64_t picks, slices, group, slice_bytes;
} Gather;

INLINE void pick_run(char *to, const char *table, const void *indices, int64_t count, int64_t bytes, bool are_wide) {
#define INDEX(i) (are_wide ? ((const int64_t *)indices)[i] : ((const int32_t *)indices)[i])
    for (int64_t i = 0; i < count; i++) {
        if (bytes > 8 && i + PREFETCH_DISTANCE < count)
            prefetch_slice(table + INDEX(i + PREFETCH_DISTANCE) * bytes, bytes);
        copy_bytes(to + i * bytes, table + INDEX(i) * bytes, (size_t)bytes);
    }
}

static void pick_slices(void *context, int64_t begin, int64_t end, int thread) {
    const Gather *g = context;
    bool are_wide = g->indices->dtype == INT64;
    for (int64_t table = begin / g->picks, first = begin % g->picks, count; begin < end;
         begin += count, table++, first = 0) {
        count = min(end - begin, g->picks - first);
        char *to = g->to + begin * g->slice_bytes;
        const char *from = g->from + table * g->slices * g->slice_bytes;
        const char *indices =
            (const char *)g->indices->data + (table / g->group * g->picks + first) * (are_wide ? 8 : 4);
        if (g->slice_bytes == 4)
            pick_run(to, from, indices, count, 4, are_wide);
        else if (g->slice_bytes == 8)
            pick_run(to, from, indices, count, 8, are_wide);
        else
            pick_run(to, from, indices, count, g->slice_bytes, are_wide);
    }
}

static void gather(Call *c, Gather *g, int64_t count) {
    parallel_for(c, count, 2 + 2 * CYCLES_PER_BYTE * (double)g->slice_bytes, pick_slices, g);
}

static bool are_below(const Tensor *indices, int64_t bound) {
    bool is_outside = false;
    if (indices->dtype == INT64)
        for (int64_t i = 0; i < indices->size; i++)
            is_outside |= ((const uint64_t *)indices->data)[i] >= (uint64_t)bound;
    else
        for (int64_t i = 0; i < indices->size; i++)
            is_outside |= ((const uint32_t *)indices->data)[i] >= min(bound, 1u << 31);
    return !is_outside;
}

// Inputs: the table, the indices and the axis. Args: the number of batch axes.
KERNEL(gather) {
    const Tensor *x = c->in[0], *indices = c->in[1];
    int axis = checked_axis(c, read_scalar(c, c->in[2]), x->rank), rank = 0;
    int64_t batch = c->args[0].i + (c->args[0].i < 0 ? indices->rank : 0), dims[2 * MAX_RANK];
    EXPECT(c, batch >= 0 && batch <= min(axis, indices->rank) && same_dims(x->dims, indices->dims, (int)batch));
    for (int i = 0; i < axis; i++) dims[rank++] = x->dims[i];
    for (int i = (int)batch; i < indices->rank; i++) dims[rank++] = indices->dims[i];
    for (int i = axis + 1; i < x->rank; i++) dims[rank++] = x->dims[i];
    int64_t tables = product(x->dims, axis), slice = product(x->dims + axis + 1, x->rank - axis - 1);
    EXPECT(c, are_below(indices, x->dims[axis]));
    if (tables == 1 && indices->size == 1) {
        new_view(c, c->out[0], x, int_at(indices, 0) * slice, rank, dims);
        return;
    }
    void *y = new_tensor(c, c->out[0], x->dtype, rank, dims);
    if (!c->out[0]->size) return;
    int64_t picks = product(indices->dims + batch, indices->rank - (int)batch);
    int64_t group = product(x->dims + batch, axis - (int)batch);
    gather(c, &(Gather){y, x->data, indices, picks, x->dims[axis], group, slice * (int64_t)item_size(x)},
           tables * picks);
}

// One part of a row: its own row of `from`, or with indices the row that they pick.
typedef struct {
    const char *from;
    const Tensor *indices;
    int64_t bytes;
} Field;

typedef struct {
    char *to;
    const Field *fields;
    int count;
    int64_t row_bytes;
} Fields;

INLINE const char *field_at(const Field *field, int64_t row) {
    return field->from + (field->indices ? int_at(field->indices, row) : row) * field->bytes;
}

static void join_fields(void *context, int64_t begin, int64_t end, int thread) {
    const Fields *f = context;
    const Field *first = f->fields, *last = first + f->count;
    const int64_t ahead = ceil_div(2 * PREFETCH_DISTANCE, f->count);
    char *to = f->to + begin * f->row_bytes;
    for (int64_t row = begin; row < end; row++)
        for (const Field *field = first; field < last; to += field++->bytes) {
            prefetch_slice(field_at(field, min(row + ahead, end - 1)), field->bytes);
            copy_bytes(to, field_at(field, row), (size_t)field->bytes);
        }
}

// A concatenation along the last axis, of which some parts are rows gathered from a matrix.
// Inputs, for each part: itself, or its matrix and indices. Args, for each part: whether it is gathered.
KERNEL(concat_gathered) {
    Field *fields = scratch(c, c->arg_count, sizeof(Field));
    Tensor **in = c->in;
    const Tensor *rows = in[c->args[0].i];
    int rank = rows->rank - !c->args[0].i;
    EXPECT(c, rank >= 0 && rank < MAX_RANK);
    int64_t dims[MAX_RANK], width = 0, size = (int64_t)item_size(in[0]);
    for (int i = 0; i < c->arg_count; i++) {
        const Tensor *x = *in++, *indices = c->args[i].i ? *in++ : NULL;
        EXPECT(c, indices ? x->rank == 2 && indices->rank == rank : x->rank == rank + 1);
        EXPECT(c, same_dims((indices ? indices : x)->dims, rows->dims, rank));
        EXPECT(c, !indices || are_below(indices, x->dims[0]));
        EXPECT(c, !__builtin_add_overflow(width, x->dims[x->rank - 1], &width));
        fields[i] = (Field){x->data, indices, x->dims[x->rank - 1] * size};
    }
    memcpy(dims, rows->dims, sizeof dims);
    dims[rank] = width;
    Fields f = {new_tensor(c, c->out[0], c->in[0]->dtype, rank + 1, dims), fields, c->arg_count, width * size};
    if (c->out[0]->size)
        parallel_for(c, product(dims, rank), 4 * f.count + 2 * CYCLES_PER_BYTE * (double)f.row_bytes, join_fields, &f);
}

KERNEL(gather_nd) {
    const Tensor *x = c->in[0], *indices = c->in[1];
    EXPECT(c, x->rank && indices->rank && indices->dims[indices->rank - 1] <= x->rank);
    int depth = (int)indices->dims[indices->rank - 1], rank = indices->rank - 1;
    int64_t dims[2 * MAX_RANK], count = product(indices->dims, rank);
    memcpy(dims, indices->dims, sizeof indices->dims);
    for (int i = depth; i < x->rank; i++) dims[rank++] = x->dims[i];
    void *y = new_tensor(c, c->out[0], x->dtype, rank, dims);
    EXPECT(c, x->size || !count);
    int64_t *flat = scratch(c, count, sizeof(int64_t));
    for (int64_t i = 0; i < count; i++) {
        flat[i] = 0;
        for (int axis = 0; axis < depth; axis++) {
            int64_t index = int_at(indices, i * depth + axis);
            EXPECT(c, index >= 0 && index < x->dims[axis]);
            flat[i] = flat[i] * x->dims[axis] + index;
        }
    }
    int64_t slice_bytes = product(x->dims + depth, x->rank - depth) * (int64_t)item_size(x);
    gather(c, &(Gather){y, x->data, &(Tensor){.data = flat, .dtype = INT64}, count, 0, 1, slice_bytes}, count);
}
