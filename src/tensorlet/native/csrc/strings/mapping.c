// Replacing characters by the texts that a trie leads to.
#include "trie.h"

enum { IS_CHANGED = 1 << 30, SIZE_BITS = 6 };

// Each byte of the text leads back to the source at `origin`, or so many steps after it.
INLINE void put_traced(Writer *writer, String text, int64_t *sources, int64_t origin, int64_t step) {
    for (int64_t i = 0; sources && i < text.size; i++) sources[writer->size + i] = origin + i * step;
    put(writer, text);
}

static bool map_each(const Call *c, const void *is_tracing, int64_t begin, int64_t end) {
    const Tensor *pool = c->in[2];
    for (int64_t i = begin; i < end; i++) {
        Writer writer = writer_of(c->out[0], i);
        String s = string_at(c->in[0], i);
        int64_t copied = 0, *sources = is_tracing ? (int64_t *)c->out[1]->data + int_at(c->out[2], i) : NULL;
        for (int64_t offset = 0, start = 0; offset < s.size; start = offset) {
            uint32_t number = (uint32_t)c->args[0].i;
            if (read_character(s, &offset)) {
                int64_t found = longest_key(trie_of(c->in[1]), 0, between(s.data + start, s.data + offset), &number);
                if (found < 0) return false;
                if (found < offset - start) continue;
            }
            if (!(number & IS_CHANGED)) continue;
            int64_t place = (number - IS_CHANGED) >> SIZE_BITS, size = number % (1 << SIZE_BITS);
            if (size && place + size > pool->size) return false;
            put_traced(&writer, between(s.data + copied, s.data + start), sources, copied, 1);
            if (size) put_traced(&writer, (String){(const char *)pool->data + place, size}, sources, start, 0);
            copied = offset;
        }
        put_traced(&writer, between(s.data + copied, end_of(s)), sources, copied, 1);
        if (sources) sources[writer.size] = s.size;
        finish(writer, c->out[0], i);
    }
    return true;
}

// Inputs: the strings, the trie, and the pool of texts. Args: the number of the character 0, which no trie can hold,
// and whether to give offsets. Outputs: the strings, the source of each byte and of each end, and the splits of those.
KERNEL(map_characters) {
    int64_t rows = c->in[0]->size, *splits = new_splits(c, c->out[2], rows);
    double cycles = 20 + 8 * typical_size(c->in[0]);
    new_strings_like(c, c->in[0]);
    write_strings(c, rows, cycles, map_each, NULL);
    for (int64_t i = 0; i < rows; i++) splits[i + 1] = c->args[1].i ? string_at(c->out[0], i).size + 1 : 0;
    new_vector(c, c->out[1], INT64, accumulate_splits(c, splits, rows));
    if (c->args[1].i) for_rows(c, rows, cycles, map_each, splits);
}
