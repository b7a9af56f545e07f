// Leaving a batch's padding out of its layers. ops/padded_tokens.py says what each kernel gives.
#include <math.h>

#include "copy.h"

static bool spreads_to(int64_t size, int64_t whole) { return size == 1 || size == whole; }

// The part of a mask or of weights that belongs to a sequence.
static const float *part_for(const Tensor *t, int64_t sequence) {
    return (const float *)t->data + (t->dims[0] == 1 ? 0 : sequence * (t->size / t->dims[0]));
}

// NaN if the row holds one.
static float peak_of(const float *row, int64_t length) {
    float peak = -INFINITY;
    bool has_nan = false;
    for (int64_t key = 0; key < length; key++) peak = row[key] > peak ? row[key] : peak, has_nan |= isnan(row[key]);
    return has_nan ? NAN : peak;
}

// Inputs: x, the masks, the weights. Args: the number of masks, the gap, whether the first and last tokens are read.
KERNEL(find_padding) {
    EXPECT(c, c->in[0]->rank >= 2);
    const int64_t batch = c->in[0]->dims[0], length = c->in[0]->dims[1], masks = c->args[0].i;
    const float hidden = (float)-c->args[1].f;
    bool *padding = new_tensor(c, c->out[0], BOOL, 2, c->in[0]->dims), fits = length > 1;
    for (int i = 1; i < c->in_count; i++) {
        const int64_t *dims = c->in[i]->dims;
        EXPECT(c, i <= masks ? c->in[i]->rank == 4 && dims[1] == 1 : c->in[i]->rank == 3);
        fits &= spreads_to(dims[0], batch);
        fits &= i <= masks ? spreads_to(dims[2], length) && dims[3] == length : dims[1] == length && dims[2] == 1;
    }
    memset(padding, fits, (size_t)c->out[0]->size);
    for (int64_t sequence = 0; fits && sequence < batch; sequence++, padding += length) {
        padding[0] &= !c->args[2].i, padding[length - 1] &= !c->args[3].i;
        for (int i = 1; i < c->in_count; i++) {
            const float *row = part_for(c->in[i], sequence);
            for (int64_t query = 0; query < c->in[i]->dims[2]; query++, row += length)
                for (int64_t key = 0; key < length; key++)
                    padding[key] &= i <= masks ? row[key] <= hidden : row[key] == 0;
            account(c, 4.0 * (double)(c->in[i]->dims[2] * length));
        }
        for (int i = 1; i <= masks; i++) {
            const float *mask = part_for(c->in[i], sequence);
            float peak = 0;
            bool all_see_keys = true;
            for (int64_t query = 0; query < length; query++) {
                if (query < c->in[i]->dims[2]) peak = peak_of(mask + query * length, length);
                fits &= isfinite(peak) != 0, all_see_keys &= padding[query] || peak >= 0;
            }
            if (!all_see_keys) memset(padding, false, (size_t)length);
        }
    }
    if (!fits) memset(c->out[0]->data, false, (size_t)c->out[0]->size);
}

// Each row of the result comes from the row that `sources` names, or is zero for -1.
typedef struct {
    char *to;
    const char *from;
    int64_t *sources, row_bytes;
} Move;

static void move_rows(void *context, int64_t begin, int64_t end, int thread) {
    const Move *m = context;
    for (int64_t row = begin; row < end; row++)
        if (m->sources[row] < 0)
            memset(m->to + row * m->row_bytes, 0, (size_t)m->row_bytes);
        else
            memcpy(m->to + row * m->row_bytes, m->from + m->sources[row] * m->row_bytes, (size_t)m->row_bytes);
}

// Inputs: x and the padding. Args: whether to unpack.
KERNEL(move_tokens) {
    const Tensor *x = c->in[0], *padding = c->in[1];
    const bool *is_padding = padding->data, unpacks = c->args[0].i;
    int64_t all = padding->size, kept = 0;
    for (int64_t i = 0; i < all; i++) kept += !is_padding[i];
    if (kept == all) {
        share(c->out[0], x);
        return;
    }
    EXPECT(c, padding->rank == 2 && (x->rank == 2 || x->rank == 3));
    EXPECT(c, product(x->dims, x->rank - 1) == (unpacks ? kept : all));
    int64_t rows = unpacks ? all : kept, width = x->dims[x->rank - 1], dims[] = {1, rows, width};
    if (unpacks && x->rank == 3) dims[0] = padding->dims[0], dims[1] = padding->dims[1];
    Move move = {new_tensor(c, c->out[0], x->dtype, x->rank, dims + 3 - x->rank), x->data,
                 scratch(c, all, sizeof(int64_t)), width * (int64_t)item_size(x)};
    for (int64_t i = 0, place = 0; i < all; place += !is_padding[i++])
        if (unpacks)
            move.sources[i] = is_padding[i] ? -1 : place;
        else
            move.sources[place] = i;
    parallel_for(c, rows, 2 + 2 * CYCLES_PER_BYTE * (double)move.row_bytes, move_rows, &move);
}
