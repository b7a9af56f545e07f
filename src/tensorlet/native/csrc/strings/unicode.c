// Between UTF-8 and code points. The first two args of each kernel are the policy and the replacement character.
#include "text.h"

typedef enum { STRICT, REPLACE, IGNORE } Policy;
enum { MAX_CODE_POINT = 0x10FFFF };

INLINE void put_character(Writer *writer, int32_t point) {
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    char *p = writer->data ? writer->data + writer->size : NULL;
    writer->size += 1 + more;
    if (!p) return;
    *p++ = (char)(more ? 0xFF80 >> more | point >> 6 * more : point);
    while (more--) *p++ = (char)(0x80 | (point >> 6 * more & 0x3F));
}

static bool decode_each(const Call *c, const void *is_writing, int64_t begin, int64_t end) {
    Policy policy = (Policy)c->args[0].i;
    int32_t lowest = c->args[2].i ? 0x20 : 0, *points = is_writing ? c->out[1]->data : NULL;
    int64_t *splits = c->out[0]->data, *offsets = is_writing && c->out_count > 2 ? c->out[2]->data : NULL;
    for (int64_t i = begin; i < end; i++) {
        String s = string_at(c->in[0], i);
        int64_t place = is_writing ? splits[i] : 0;
        for (int64_t offset = 0, start = 0; offset < s.size; start = offset) {
            int32_t point = read_character(s, &offset);
            if (point == MALFORMED && policy == STRICT) return false;
            if (point < lowest && policy == IGNORE) continue;
            if (points) points[place] = point < lowest ? (int32_t)c->args[1].i : point;
            if (offsets) offsets[place] = start;
            place++;
        }
        if (!is_writing) splits[i + 1] = place;
    }
    return true;
}

// The third arg is whether control characters count as malformed. Outputs: the splits, the code points, and maybe
// their offsets.
KERNEL(decode_utf8) {
    int64_t rows = c->in[0]->size, *splits = new_splits(c, c->out[0], rows);
    double cycles = 20 + 4 * typical_size(c->in[0]);
    for_rows(c, rows, cycles, decode_each, NULL);
    int64_t total = accumulate_splits(c, splits, rows);
    for (int i = 1; i < c->out_count; i++) new_vector(c, c->out[i], i == 1 ? INT32 : INT64, total);
    for_rows(c, rows, cycles, decode_each, splits);
}

// Returns false where the policy refuses the character.
INLINE bool put_or_repair(const Call *c, Writer *writer, int32_t point, bool is_valid) {
    if (is_valid || c->args[0].i == REPLACE) put_character(writer, is_valid ? point : (int32_t)c->args[1].i);
    return is_valid || c->args[0].i != STRICT;
}

static bool encode_each(const Call *c, const void *context, int64_t begin, int64_t end) {
    const int32_t *points = c->in[0]->data;
    const int64_t *splits = c->in[1]->data;
    for (int64_t i = begin; i < end; i++) {
        Writer writer = writer_of(c->out[0], i);
        for (int64_t j = splits[i]; j < splits[i + 1]; j++) {
            bool is_valid = (uint32_t)points[j] <= MAX_CODE_POINT && points[j] >> 11 != 0xD800 >> 11;
            if (!put_or_repair(c, &writer, points[j], is_valid)) return false;
        }
        finish(writer, c->out[0], i);
    }
    return true;
}

// Inputs: the code points and their splits.
KERNEL(encode_utf8) {
    EXPECT(c, c->in[0]->rank == 1);
    int64_t rows = check_splits(c, c->in[1], c->in[0]->size);
    new_vector(c, c->out[0], STRING, rows);
    write_strings(c, rows, 5 + 5 * (double)c->in[0]->size / (double)max(rows, 1), encode_each, NULL);
}

static bool repair_each(const Call *c, const void *context, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        Writer writer = writer_of(c->out[0], i);
        String s = string_at(c->in[0], i);
        for (int64_t offset = 0; offset < s.size;) {
            int32_t point = read_character(s, &offset);
            if (!put_or_repair(c, &writer, point, point >= (c->args[2].i ? 0x20 : 0))) return false;
        }
        finish(writer, c->out[0], i);
    }
    return true;
}

// The third arg is whether control characters count as malformed.
KERNEL(repair_utf8) {
    new_strings_like(c, c->in[0]);
    write_strings(c, c->in[0]->size, 20 + 6 * typical_size(c->in[0]), repair_each, NULL);
}
