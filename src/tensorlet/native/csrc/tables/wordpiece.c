// Word pieces: each word as the longest pieces, from the left, that a table or a trie holds.
//
// Inputs: the vocabulary, the words, and a vector of the suffix indicator and the unknown token.
// Args: the most bytes of a word, then each kernel's own. Outputs: the pieces, their splits, starts and ends.
#include "../strings/trie.h"
#include "table.h"

enum { MAX_KEY = 1024, ABSENT = -1, ID_BITS = 22 };

typedef struct Pieces Pieces;
// The size of the longest piece at this place of the word, and its id. 0: none. -1: leave it to the reference kernel.
typedef int64_t Matcher(const Pieces *p, String word, int64_t start, int64_t *id);

struct Pieces {
    Matcher *match;
    const Table *table;
    Trie trie;
    String indicator, unknown;
    int64_t max_bytes, max_characters, suffix_root, unknown_id;
    const int64_t *origins;  // Where each word starts in its text. Null for a table.
    int64_t *byte_splits;    // Of `bytes`, which holds the pieces that start with the indicator.
    char *bytes;             // Null while the pieces are counted.
};

static int64_t match_in_table(const Pieces *p, String word, int64_t start, int64_t *id) {
    char key[MAX_KEY];
    uint16_t sizes[MAX_KEY];
    Writer writer = {key, 0};
    if (start) put(&writer, p->indicator);
    int64_t prefix = writer.size, count = 0;
    put(&writer, between(word.data + start, end_of(word)));
    for (int64_t offset = start; offset < word.size && count < p->max_characters;) {
        read_character(word, &offset);
        sizes[count++] = (uint16_t)(offset - start);
    }
    while (count--) {
        const String text = {key, prefix + sizes[count]};
        int64_t entry = find_slot(p->table, (const char *)&text, hash_key(p->table, (const char *)&text))->entry;
        if (entry && entry <= first_entry(p->table)) return -1;
        if (entry && (*id = (int64_t)read64(entry_at(p->table, entry - 1) + sizeof(Cell))) != ABSENT)
            return sizes[count];
    }
    return 0;
}

static int64_t match_in_trie(const Pieces *p, String word, int64_t start, int64_t *id) {
    if (same_string(word, p->indicator)) return -1;  // The model lists that word's pieces apart.
    uint32_t number = 0;
    String rest = between(word.data + start, end_of(word));
    int64_t size = longest_key(p->trie, start ? (uint64_t)p->suffix_root : 0, rest, &number);
    *id = number >> 8 & ((1 << ID_BITS) - 1);
    return size;
}

INLINE void write_piece(const Call *c, int64_t place, String text, int64_t start, int64_t end, int64_t id) {
    ((String *)c->out[0]->data)[place] = text;
    ((int64_t *)c->out[2]->data)[place] = start;
    ((int64_t *)c->out[3]->data)[place] = end;
    if (c->out_count > 4) ((int64_t *)c->out[4]->data)[place] = id;
}

// Returns how many pieces the word has, or what `match` returned where it failed. It writes at most `room` of them.
INLINE int64_t split_word(const Call *c, const Pieces *p, int64_t i, int64_t place, int64_t room, Writer *writer) {
    String word = string_at(c->in[1], i);
    int64_t count = 0, origin = p->origins ? p->origins[i] : 0;
    for (int64_t start = 0, size, id; start < word.size; start += size, count++) {
        if ((size = p->match(p, word, start, &id)) <= 0) return size;
        if (count >= room || (room == 1 && size < word.size)) return 0;  // The count found that a later piece fails.
        String text = id == p->unknown_id ? p->unknown : (String){word.data + start, size};
        if (start) {
            int64_t before = writer->size;
            put(writer, p->indicator), put(writer, text);
            if (p->bytes) text = (String){writer->data + before, writer->size - before};
        }
        if (p->bytes) write_piece(c, place + count, text, origin + start, origin + start + size, id);
    }
    return count;
}

static bool split_each(const Call *c, const void *context, int64_t begin, int64_t end) {
    const Pieces *p = context;
    int64_t *splits = c->out[1]->data;
    for (int64_t i = begin; i < end; i++) {
        int64_t size = string_at(c->in[1], i).size, origin = p->origins ? p->origins[i] : 0;
        int64_t place = p->bytes ? splits[i] : 0, room = p->bytes ? splits[i + 1] - place : INT64_MAX;
        Writer writer = {p->bytes ? p->bytes + p->byte_splits[i] : NULL, 0};
        int64_t count = size > p->max_bytes ? 0 : split_word(c, p, i, place, room, &writer);
        if (count < 0) return false;
        if (!p->bytes) splits[i + 1] = size ? max(count, 1) : 0, p->byte_splits[i + 1] = count ? writer.size : 0;
        // With a table, TensorFlow Text gives a word that is too long the size of the unknown token.
        if (p->bytes && size && !count)
            write_piece(c, place, p->unknown, origin, p->table && size > p->max_bytes ? p->unknown.size : origin + size,
                        p->unknown_id);
    }
    return true;
}

static void split_words(Call *c, Pieces p) {
    REQUIRE(c, c->in[2]->size == 2);
    p.indicator = string_at(c->in[2], 0), p.unknown = string_at(c->in[2], 1), p.max_bytes = c->args[0].i;
    EXPECT(c, p.max_bytes >= 0 && (!p.table || p.max_bytes <= MAX_KEY - p.indicator.size));
    int64_t rows = c->in[1]->size, *splits = new_splits(c, c->out[1], rows);
    p.byte_splits = scratch(c, rows + 1, sizeof(int64_t));
    double cycles = 60 + 15 * typical_size(c->in[1]);
    for_rows(c, rows, cycles, split_each, &p);
    int64_t total = accumulate_splits(c, splits, rows);
    p.bytes = run_bytes(c, accumulate_splits(c, p.byte_splits, rows) + 1);
    for (int i = 0; i < c->out_count; i++)
        if (i != 1) new_vector(c, c->out[i], i ? INT64 : STRING, total);
    for_rows(c, rows, cycles, split_each, &p);
}

// The vocabulary is the handle of a table. Args: the most characters of a piece.
KERNEL(wordpiece_by_table) {
    const Table *t = open_table(c, false);
    EXPECT(c, t->key.dtype == STRING && !t->key.rank && t->declared_dtype == INT64 && !t->value.rank && t->count &&
                  (t->kind != STATIC || t->is_frozen));
    split_words(c, (Pieces){.match = match_in_table, .table = t, .max_characters = c->args[1].i, .unknown_id = ABSENT});
}

// The vocabulary is a trie. A fourth input may say where each word starts in its text.
// Args: the node of the indicator, and the unknown token's id. The fifth output has the ids.
KERNEL(wordpiece_by_trie) {
    REQUIRE(c, c->in_count < 4 || c->in[3]->size == c->in[1]->size);
    split_words(c, (Pieces){.match = match_in_trie,
                            .trie = trie_of(c->in[0]),
                            .suffix_root = c->args[1].i,
                            .unknown_id = c->args[2].i,
                            .origins = c->in_count > 3 ? c->in[3]->data : NULL});
}
