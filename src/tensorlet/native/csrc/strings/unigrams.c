// SentencePiece's "fast" form: its normaliser, and the likeliest pieces under a unigram model.
#include "trie.h"

enum { ADDS_SPACE, JOINS_SPACES, MARKS_SPACES };

typedef struct {
    Writer writer;
    bool joins, marks;
    char held;  // The space that stands for a run of them, until the run ends. 0: none.
} Spacer;

INLINE void put_space(Spacer *s, char space) {
    put(&s->writer, s->marks ? (String){"\xE2\x96\x81", 3} : (String){&space, 1});
}

INLINE void put_byte(Spacer *s, char byte) {
    if (byte != ' ' && byte != '\t' && byte != '\r' && byte != '\n') {
        if (s->held) put_space(s, s->held), s->held = 0;
        put(&s->writer, (String){&byte, 1});
    } else if (s->joins) {
        s->held = s->held ? ' ' : byte;
    } else {
        put_space(s, byte);
    }
}

// The added space is at -1.
INLINE char spaced_byte(String s, int64_t at) { return at < 0 ? ' ' : s.data[at]; }

static bool normalize_each(const Call *c, const void *context, int64_t begin, int64_t end) {
    Trie trie = trie_of(c->in[1]);
    const char *pool = c->in[2]->data;
    for (int64_t i = begin; i < end; i++) {
        String s = string_at(c->in[0], i);
        Spacer spacer = {writer_of(c->out[0], i), c->args[JOINS_SPACES].i, c->args[MARKS_SPACES].i, 0};
        for (int64_t at = -(s.size && c->args[ADDS_SPACE].i), next; at < s.size; at = next) {
            int64_t place = -1;
            next = at + 1;
            Walk walk = walk_from(trie, 0);
            for (int64_t last = at; last < s.size && advance(&walk, (uint8_t)spaced_byte(s, last)); last++)
                if (walk.is_key) next = last + 1, place = key_number(walk);
            if (walk.is_damaged && trie.count) return false;
            if (place < 0) put_byte(&spacer, spaced_byte(s, at));
            for (; place >= 0; place++) {
                if (place >= c->in[2]->size) return false;
                if (!pool[place]) break;
                put_byte(&spacer, pool[place]);
            }
        }
        finish(spacer.writer, c->out[0], i);
    }
    return true;
}

// Inputs: the strings, a trie of what is replaced, which may be empty, and the pool of texts, each ending with a zero.
KERNEL(normalize_for_unigrams) {
    new_strings_like(c, c->in[0]);
    write_strings(c, c->in[0]->size, 20 + 10 * typical_size(c->in[0]), normalize_each, NULL);
}

enum { UNKNOWN_ID, UNKNOWN_SCORE, FIRST_ID, IS_REVERSED };

// The last piece of the best path to a place in a text. Its start is negative until there is a path.
typedef struct {
    float score;
    int32_t start, piece;
} Arrival;

typedef struct {
    Arrival *arrivals;
    const int64_t *splits;
} Lattices;

INLINE void offer(Arrival *place, Arrival arrival) {
    if (place->start < 0 || place->score < arrival.score) *place = arrival;
}

// Viterbi's algorithm. It leaves the number of each row's ids in the splits.
static bool search_each(const Call *c, const void *context, int64_t begin, int64_t end) {
    const Lattices *lattices = context;
    const float *scores = c->in[2]->data, unknown_score = (float)c->args[UNKNOWN_SCORE].f;
    const int32_t unknown = (int32_t)c->args[UNKNOWN_ID].i;
    for (int64_t i = begin; i < end; i++) {
        String s = string_at(c->in[0], i);
        if (s.size >= INT32_MAX) return false;
        Arrival *best = lattices->arrivals + lattices->splits[i];
        for (int64_t at = 0; at <= s.size; at++) best[at] = (Arrival){0, at ? -1 : 0, -1};
        for (int32_t at = 0; at < s.size; at++) {
            const Arrival here = best[at];
            if (here.start < 0) continue;
            if (unknown >= 0)  // Unknown neighbours merge.
                offer(&best[at + 1],
                      (Arrival){here.score + unknown_score, here.piece == unknown ? here.start : at, unknown});
            Walk walk = walk_from(trie_of(c->in[1]), 0);
            for (int64_t last = at; last < s.size && advance(&walk, byte_at(s, last)); last++) {
                if (!walk.is_key) continue;
                int32_t piece = (int32_t)key_number(walk);
                if (piece >= c->in[2]->size) return false;
                offer(&best[last + 1], (Arrival){here.score + scores[piece], at, piece});
            }
            if (walk.is_damaged) return false;
        }
        int64_t count = c->in[3]->size + c->in[4]->size;
        for (int64_t at = s.size; at && best[at].start >= 0; at = best[at].start) count++;
        ((int64_t *)c->out[1]->data)[i + 1] = count;
    }
    return true;
}

static bool write_each(const Call *c, const void *context, int64_t begin, int64_t end) {
    const Lattices *lattices = context;
    const int64_t *splits = c->out[1]->data, step = c->args[IS_REVERSED].i ? 1 : -1;
    int32_t *ids = c->out[0]->data;
    for (int64_t i = begin; i < end; i++) {
        const Arrival *best = lattices->arrivals + lattices->splits[i];
        int64_t place = step > 0 ? splits[i] : splits[i + 1] - 1;
        if (c->in[4]->size) ids[place] = (int32_t)int_at(c->in[4], 0), place += step;
        for (int64_t at = string_at(c->in[0], i).size; at && best[at].start >= 0; at = best[at].start, place += step)
            ids[place] = best[at].piece + (best[at].piece == c->args[UNKNOWN_ID].i ? 0 : (int32_t)c->args[FIRST_ID].i);
        if (c->in[3]->size) ids[place] = (int32_t)int_at(c->in[3], 0);
    }
    return true;
}

// Inputs: the strings, the trie of the pieces, their scores, and the id or none that starts and that ends a row.
// Outputs: the ids and their splits.
KERNEL(likeliest_unigrams) {
    REQUIRE(c, c->in[3]->size <= 1 && c->in[4]->size <= 1);
    int64_t rows = c->in[0]->size, *splits = new_splits(c, c->out[1], rows);
    int64_t *places = scratch(c, rows + 1, sizeof(int64_t));
    for (int64_t i = 0; i < rows; i++) places[i + 1] = string_at(c->in[0], i).size + 1;
    Lattices lattices = {scratch(c, accumulate_splits(c, places, rows), sizeof(Arrival)), places};
    double size = typical_size(c->in[0]);
    for_rows(c, rows, 30 + 30 * size, search_each, &lattices);
    new_vector(c, c->out[0], INT32, accumulate_splits(c, splits, rows));
    for_rows(c, rows, 10 + 2 * size, write_each, &lattices);
}
