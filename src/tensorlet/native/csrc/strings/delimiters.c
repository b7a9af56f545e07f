// Cutting text at characters, each of which has a role.
#include "text.h"

typedef enum { PLAIN, DROPPED, ALONE } Role;
// The variants of TensorFlow Text. A pattern's text ends at a zero byte, and RE2 has its own view of malformed bytes.
// The whitespace tokenizer ends a token before the last byte of a space.
typedef enum { WORDS, PATTERN, WHITESPACE } Variant;

typedef struct {
    uint8_t ascii[128];
    const int32_t *edges;  // Where each run of characters with one role starts. The first is 0.
    const uint8_t *roles;
    int64_t runs;
    bool is_writing;
} Roles;

static Role role_of(const Roles *r, int32_t point) {
    int64_t low = 0;
    for (int64_t size = r->runs; size > 1; size -= size / 2) low += r->edges[low + size / 2] <= point ? size / 2 : 0;
    return point == MALFORMED ? PLAIN : (Role)r->roles[low];
}

INLINE void add_span(const Call *c, const Roles *r, int64_t *place, String s, int64_t start, int64_t end) {
    if (r->is_writing) {
        ((String *)c->out[0]->data)[*place] = (String){s.data + start, end - start};
        ((int64_t *)c->out[2]->data)[*place] = start;
        ((int64_t *)c->out[3]->data)[*place] = end;
    }
    ++*place;
}

static bool cut_each(const Call *c, const void *context, int64_t begin, int64_t end) {
    const Roles *r = context;
    Variant variant = (Variant)c->args[0].i;
    int64_t *splits = c->out[1]->data;
    for (int64_t i = begin; i < end; i++) {
        String s = string_at(c->in[0], i);
        const char *zero = variant == PATTERN ? memchr(s.data, 0, (size_t)s.size) : NULL;
        if (zero) s = between(s.data, zero);
        int64_t place = r->is_writing ? splits[i] : 0, start = 0;
        for (int64_t offset = 0, before = 0; offset < s.size; before = offset) {
            int32_t point = read_character(s, &offset);
            if (point == MALFORMED && variant == PATTERN) return false;
            Role role = (uint32_t)point < 128 ? (Role)r->ascii[point] : role_of(r, point);
            if (role == PLAIN) continue;
            if (start < before) add_span(c, r, &place, s, start, variant == WHITESPACE ? offset - 1 : before);
            if (role == ALONE) add_span(c, r, &place, s, before, offset);
            start = offset;
        }
        if (start < s.size) add_span(c, r, &place, s, start, s.size);
        if (!r->is_writing) splits[i + 1] = place;
    }
    return true;
}

// Inputs: the strings, and the edges and the roles of the runs of characters. Args: the variant.
// Outputs: the tokens, their splits, their starts and their ends.
KERNEL(split_at_characters) {
    Roles r = {.edges = c->in[1]->data, .roles = c->in[2]->data, .runs = c->in[2]->size};
    REQUIRE(c, r.runs && c->in[1]->size == r.runs);
    for (int64_t point = 0, run = 0; point < 128; r.ascii[point++] = r.roles[run])
        while (run + 1 < r.runs && r.edges[run + 1] <= point) run++;
    int64_t rows = c->in[0]->size, *splits = new_splits(c, c->out[1], rows);
    double cycles = 20 + 6 * typical_size(c->in[0]);
    for_rows(c, rows, cycles, cut_each, &r);
    int64_t total = accumulate_splits(c, splits, rows);
    for (int i = 0; i < 4; i++)
        if (i != 1) new_vector(c, c->out[i], i ? INT64 : STRING, total);
    r.is_writing = true;
    for_rows(c, rows, cycles, cut_each, &r);
}
