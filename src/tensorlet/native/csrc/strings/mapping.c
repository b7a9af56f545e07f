// Replacing characters by the texts that a trie leads to.
#include "trie.h"

enum { IS_CHANGED = 1 << 30, SIZE_BITS = 6 };

static bool map_each(const Call *c, const void *context, int64_t begin, int64_t end) {
    const Tensor *pool = c->in[2];
    for (int64_t i = begin; i < end; i++) {
        Writer writer = writer_of(c->out[0], i);
        String s = string_at(c->in[0], i);
        int64_t copied = 0;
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
            put(&writer, between(s.data + copied, s.data + start));
            if (size) put(&writer, (String){(const char *)pool->data + place, size});
            copied = offset;
        }
        put(&writer, between(s.data + copied, end_of(s)));
        finish(writer, c->out[0], i);
    }
    return true;
}

// Inputs: the strings, the trie, and the pool of texts. Args: the number of the character 0, which no trie can hold.
// Outputs: the strings, and splits of empty rows.
KERNEL(map_characters) {
    new_strings_like(c, c->in[0]);
    write_strings(c, c->in[0]->size, 20 + 8 * typical_size(c->in[0]), map_each, NULL);
    memset(new_splits(c, c->out[1], c->in[0]->size), 0, (size_t)(c->in[0]->size + 1) * sizeof(int64_t));
}
