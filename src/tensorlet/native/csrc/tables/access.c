// The kernels that read and change a table. Each takes its handle as the first input.
#include "table.h"

// So many keys are hashed before any is looked for, so that their cache misses overlap.
enum { BATCH = 32, LINE_NUMBER = -1, WHOLE_LINE = -2 };

// Returns how many keys the second input holds.
static int64_t count_keys(Call *c, const Table *t) {
    const Tensor *keys = c->in[1];
    EXPECT(c, keys->dtype == t->key.dtype && keys->size % t->key.items == 0);
    return keys->size / t->key.items;
}

INLINE const char *key_at(const Call *c, const Table *t, int64_t i) {
    return (const char *)c->in[1]->data + i * t->key.bytes;
}

// A writer may free the strings as soon as the table is unlocked.
static void copy_strings(Call *c, const Table *t, Tensor *out) {
    if (out->dtype != STRING || t->is_frozen) return;
    String *strings = out->data;
    int64_t total = 0;
    for (int64_t i = 0; i < out->size; i++) EXPECT(c, !__builtin_add_overflow(total, strings[i].size, &total));
    char *bytes = run_bytes(c, total);
    for (int64_t i = 0; i < out->size; bytes += strings[i++].size) {
        copy_bytes(bytes, strings[i].data, (size_t)strings[i].size);
        strings[i].data = bytes;
    }
}

INLINE bool find_in(const Call *c, const Table *t, int64_t begin, int64_t end) {
    const int64_t bytes = t->value.bytes, reserved = first_entry(t);
    // Only a mutable table takes a default for each key.
    const int64_t default_step = t->kind == MUTABLE && c->in[2]->rank > t->value.rank ? bytes : 0;
    const char *keys = c->in[1]->data, *defaults = c->in[2]->data;
    char *y = c->out[0]->data;
    for (uint32_t hashes[BATCH]; begin < end; begin += BATCH) {
        int64_t count = min(BATCH, end - begin);
        for (int64_t i = 0; i < count; i++) {
            if (t->key.dtype == STRING && t->key.items)
                __builtin_prefetch(((const String *)keys)[min(begin + i + BATCH, end - 1) * t->key.items].data);
            __builtin_prefetch(home_of(t, hashes[i] = hash_key(t, keys + (begin + i) * t->key.bytes)));
        }
        for (int64_t i = 0; i < count && t->count; i++) {
            Slot *home = home_of(t, hashes[i]), *next = next_slot(t, home);
            const Slot *likeliest = home->hash == hashes[i] ? home : next;
            const char *entry = entry_at(t, max(likeliest->entry, 1) - 1);
            __builtin_prefetch(entry), __builtin_prefetch(entry + t->entry_bytes - 1);
        }
        for (int64_t i = begin; i < begin + count; i++) {
            int64_t entry = find_slot(t, keys + i * t->key.bytes, hashes[i - begin])->entry;
            if (entry > reserved)
                read_part(&t->value, y + i * bytes, entry_at(t, entry - 1) + t->key.bytes);
            else if (!entry)
                copy_bytes(y + i * bytes, defaults + i * default_step, (size_t)bytes);
            else
                return false;
        }
    }
    return true;
}

// A vocabulary gets code of its own, in which the form of an entry is constant.
static bool find_keys(const Call *c, const void *context, int64_t begin, int64_t end) {
    const Table *t = context;
    if (t->key.dtype != STRING || t->key.rank || t->value.dtype != INT64 || t->value.rank)
        return find_in(c, t, begin, end);
    const Table words = {.kind = t->kind,
                         .key = {STRING, 0, 1, sizeof(Cell)},
                         .value = {INT64, 0, 1, 8},
                         .entries = t->entries,
                         .slots = t->slots,
                         .count = t->count,
                         .slot_count = t->slot_count,
                         .entry_bytes = sizeof(Cell) + 8};
    return find_in(c, &words, begin, end);
}

// Inputs: the handle, the keys, and the default. Args: the dtype of the values.
KERNEL(table_find) {
    const Table *t = open_table(c, false);
    const Tensor *keys = c->in[1], *fallback = c->in[2];
    int64_t count = count_keys(c, t), dims[MAX_RANK + 1];
    int rank = keys->rank - t->key.rank;
    EXPECT(c, c->args[0].i == t->declared_dtype && fallback->dtype == t->value.dtype &&
                  (t->kind != STATIC || t->is_frozen));
    EXPECT(c, !t->key.rank || (keys->rank && keys->dims[rank] == t->key.items));
    EXPECT(c, t->kind != DENSE || count == (keys->rank ? keys->dims[0] : 1));
    memcpy(dims, keys->dims, sizeof keys->dims);
    dims[rank] = t->value.items;
    new_tensor(c, c->out[0], t->value.dtype, rank + t->value.rank, dims);
    EXPECT(c, (fallback->rank == t->value.rank && fallback->size == t->value.items) || same_shape(fallback, c->out[0]));
    for_rows(c, count, 40 + CYCLES_PER_BYTE * (double)t->entry_bytes, find_keys, t);
    copy_strings(c, t, c->out[0]);
}

KERNEL(table_size) {
    const Table *t = open_table(c, false);
    *(int64_t *)new_tensor(c, c->out[0], INT64, 0, NULL) =
        t->kind != STATIC || t->is_frozen ? t->count - first_entry(t) : 0;
}

// Outputs: the keys and the values, each with a row for each entry.
KERNEL(table_export) {
    const Table *t = open_table(c, false);
    int64_t first = first_entry(t), count = t->count - first;
    for (int side = 0; side < 2; side++) {
        const Part *part = side ? &t->value : &t->key;
        char *y = new_tensor(c, c->out[side], part->dtype, 1 + part->rank, (int64_t[]){count, part->items});
        for (int64_t i = 0; i < count; i++)
            read_part(part, y + i * part->bytes, entry_at(t, first + i) + side * t->key.bytes);
        copy_strings(c, t, c->out[side]);
    }
}

static int64_t count_reserved(const Call *c, const Table *t, int64_t count) {
    int64_t found = 0;
    for (int64_t entry = 0; entry < first_entry(t); entry++)
        for (int64_t i = 0; i < count; i++) found += has_key(t, entry_at(t, entry), key_at(c, t, i));
    return found;
}

static bool has_value(const Table *t, const char *entry, const char *value) {
    const char *own = entry + t->key.bytes;
    if (t->value.dtype == STRING) return same_string(read_cell(own), *(const String *)value);
    if (t->value.dtype != FLOAT32 && t->value.dtype != FLOAT64) return !memcmp(own, value, (size_t)t->value.bytes);
    union {
        float narrow;
        double wide;
    } a, b;
    memcpy(&a, own, (size_t)t->value.bytes), memcpy(&b, value, (size_t)t->value.bytes);
    return t->value.dtype == FLOAT32 ? a.narrow == b.narrow : a.wide == b.wide;
}

// A static table takes a key twice only with the same value.
INLINE void add_entry(Call *c, Table *t, const char *key, uint32_t hash, const char *value) {
    Slot *slot = find_slot(t, key, hash);
    if (slot->entry && t->kind == STATIC)
        EXPECT(c, has_value(t, entry_at(t, slot->entry - 1), value));
    else if (!slot->entry || slot->entry > first_entry(t))
        write_entry(c, t, slot, hash, key, value);
}

// Inputs: the handle, the keys and the values. Args: whether they replace the contents; reserved keys are then skipped.
// Nothing interrupts it, so that no reader ever sees half of it.
KERNEL(table_insert) {
    Table *t = open_table(c, true);
    int64_t count = count_keys(c, t), reserved = count_reserved(c, t, count);
    bool replaces = c->args[0].i;
    EXPECT(c, c->in[2]->dtype == t->value.dtype && c->in[2]->size == count * t->value.items && (replaces || !reserved));
    reserve_entries(c, t, (replaces ? first_entry(t) : t->count) + count - reserved + 1);
    if (replaces) clear_entries(t);
    uint32_t hashes[BATCH];
    for (int64_t begin = 0; begin < count; begin += BATCH) {
        int64_t end = min(begin + BATCH, count);
        for (int64_t i = begin; i < end; i++)
            __builtin_prefetch(home_of(t, hashes[i - begin] = hash_key(t, key_at(c, t, i))));
        for (int64_t i = begin; i < end; i++)
            add_entry(c, t, key_at(c, t, i), hashes[i - begin], (const char *)c->in[2]->data + i * t->value.bytes);
    }
    t->is_frozen = t->kind == STATIC;
}

KERNEL(table_remove) {
    Table *t = open_table(c, true);
    int64_t count = count_keys(c, t);
    EXPECT(c, !count_reserved(c, t, count));
    for (int64_t i = 0; i < count; i++) {
        Slot *slot = find_slot(t, key_at(c, t, i), hash_key(t, key_at(c, t, i)));
        if (slot->entry) remove_entry(t, slot);
    }
}

enum { TEXT = 1, TEXT_OPTIONS };
typedef struct {
    int64_t columns[2], lines, delimiter, offset;
} TextOptions;

typedef union {
    String string;
    int64_t wide;
    int32_t narrow;
} Field;

static void read_column(Call *c, const TextOptions *options, int side, DType dtype, String line, int64_t number,
                        Field *out) {
    int64_t column = options->columns[side];
    if (column == LINE_NUMBER) {
        EXPECT(c, dtype == INT64);
        out->wide = number + options->offset;
        return;
    }
    for (int64_t i = 0; i <= column; i++) {
        const char *end = memchr(line.data, (int)options->delimiter, (size_t)line.size);
        EXPECT(c, end || i == column);
        if (end) line = i == column ? between(line.data, end) : between(end + 1, end_of(line));
    }
    out->string = line;
    if (dtype == STRING) return;
    bool is_real = dtype == FLOAT32 || dtype == FLOAT64;
    EXPECT(c, (is_real ? column != WHOLE_LINE : dtype == INT32 || dtype == INT64) && parse_number(line, dtype, out));
    // TensorFlow shifts no other type of column.
    if (dtype == INT32) EXPECT(c, !__builtin_add_overflow(out->narrow, options->offset, &out->narrow));
}

// Takes the next line, which ends in LF or CRLF, off a text.
static String take_line(String *text) {
    const char *end = memchr(text->data, '\n', (size_t)text->size);
    String line = end ? between(text->data, end) : *text;
    *text = between(end_of(line) + !!end, end_of(*text));
    return (String){line.data, line.size - (line.size && end_of(line)[-1] == '\r')};
}

// Fills a static table. Inputs: the handle, a file's bytes, and TextOptions, whose `lines` may be -1 for all.
KERNEL(table_insert_lines) {
    Table *t = open_table(c, true);
    const TextOptions *options = c->in[TEXT_OPTIONS]->data;
    String text = {c->in[TEXT]->data, c->in[TEXT]->size};
    int64_t count = 0;
    for (String rest = text; rest.size && count != options->lines; count++) EXPECT(c, take_line(&rest).size);
    EXPECT(c, t->kind == STATIC && !t->key.rank && !t->value.rank && count && count >= options->lines);
    EXPECT(c, t->declared_dtype == t->value.dtype);
    reserve_entries(c, t, count + 1);
    clear_entries(t);
    for (int64_t begin = 0; begin < count; begin += BATCH) {
        Field keys[BATCH], values[BATCH];
        uint32_t hashes[BATCH];
        int64_t size = min(BATCH, count - begin);
        for (int64_t i = 0; i < size; i++) {
            String line = take_line(&text);
            read_column(c, options, 0, t->key.dtype, line, begin + i, &keys[i]);
            read_column(c, options, 1, t->value.dtype, line, begin + i, &values[i]);
            __builtin_prefetch(home_of(t, hashes[i] = hash_key(t, (const char *)&keys[i])));
        }
        for (int64_t i = 0; i < size; i++) add_entry(c, t, (const char *)&keys[i], hashes[i], (const char *)&values[i]);
        account(c, 100 * BATCH);
    }
    t->is_frozen = true;
}

// Where TensorFlow's open addressing puts each of some distinct keys.
// Inputs: the hashes of their elements, in a row for each key, and the number of buckets, which is a power of 2.
KERNEL(place_in_buckets) {
    const uint64_t *hashes = c->in[0]->data;
    int64_t buckets = read_scalar(c, c->in[1]), count = c->in[0]->dims[0], width = c->in[0]->dims[1];
    EXPECT(c, count <= buckets && !(buckets & (buckets - 1)));
    bool *is_taken = memset(scratch(c, buckets, 1), false, (size_t)buckets);
    uint64_t *places = new_vector(c, c->out[0], INT64, count), mask = (uint64_t)buckets - 1;
    for (int64_t i = 0; i < count; i++, hashes += width) {
        uint64_t place = width == 1 ? hashes[0] : 0, probes = 0;
        for (int64_t j = 0; width > 1 && j < width; j++)
            place ^= hashes[j] + 0x9E3779B97F4A7800 + (place << 10) + (place >> 4);
        while (is_taken[place &= mask]) place += ++probes;
        is_taken[places[i] = place] = true;
        account(c, 10 + (double)probes);
    }
}
