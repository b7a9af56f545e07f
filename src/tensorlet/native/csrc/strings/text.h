// What the kernels of strings share. Those that only cut strings give views, and copy no bytes.
#pragma once

#include "../sparse/rows.h"

// Its data is never null, as that of a string made of zero bytes is.
INLINE String string_at(const Tensor *t, int64_t i) {
    String s = ((const String *)t->data)[i];
    return (String){s.data ? s.data : "", s.size};
}

INLINE String *new_strings_like(Call *c, const Tensor *like) {
    return new_tensor(c, c->out[0], STRING, like->rank, like->dims);
}

INLINE String between(const char *begin, const char *end) { return (String){begin, end - begin}; }
INLINE const char *end_of(String s) { return s.data + s.size; }
INLINE uint8_t byte_at(String s, int64_t i) { return (uint8_t)s.data[i]; }
INLINE bool is_space(char byte) { return byte == ' ' || (uint8_t)(byte - '\t') < 5; }
INLINE bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

// Every CPU that the engine is built for is little-endian.
INLINE uint64_t read64(const char *p) {
    uint64_t word;
    memcpy(&word, p, sizeof word);
    return word;
}

INLINE uint64_t read32(const char *p) {
    uint32_t word;
    memcpy(&word, p, sizeof word);
    return word;
}

// Two words that together hold every byte of a string of at most 16.
INLINE void read_short(String s, uint64_t *first, uint64_t *last) {
    if (s.size >= 4) {
        int64_t step = s.size >> 3 << 2;
        *first = read32(s.data) | read32(s.data + step) << 32;
        *last = read32(end_of(s) - 4) | read32(end_of(s) - 4 - step) << 32;
    } else {
        *first = s.size ? (uint64_t)(byte_at(s, 0) | byte_at(s, s.size / 2) << 8 | byte_at(s, s.size - 1) << 16) : 0;
        *last = 0;
    }
}

INLINE bool same_string(String a, String b) {
    if (a.size != b.size) return false;
    if (a.size > 16) return !memcmp(a.data, b.data, (size_t)a.size);
    uint64_t a_first, a_last, b_first, b_last;
    read_short(a, &a_first, &a_last), read_short((String){b.data, a.size}, &b_first, &b_last);
    return !((a_first ^ b_first) | (a_last ^ b_last));
}

INLINE String stripped(String s) {
    while (s.size && is_space(s.data[0])) s.data++, s.size--;
    while (s.size && is_space(s.data[s.size - 1])) s.size--;
    return s;
}

enum { MALFORMED = -1 };

// Reads one character, or the longest start of one that is valid, and moves the offset past it.
INLINE int32_t read_character(String s, int64_t *offset) {
    int32_t lead = byte_at(s, (*offset)++);
    if (lead < 0x80) return lead;
    if (lead < 0xC2 || lead > 0xF4) return MALFORMED;
    int more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
    // The second byte rules out long forms, surrogates and what lies beyond the last plane.
    int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80, high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    int32_t point = lead & 0x3F >> more;
    for (; more--; low = 0x80, high = 0xBF) {
        if (*offset == s.size || byte_at(s, *offset) < low || byte_at(s, *offset) > high) return MALFORMED;
        point = point << 6 | (byte_at(s, (*offset)++) & 0x3F);
    }
    return point;
}

// Where a text that is not empty first occurs in a string, or null.
const char *find_text(String s, String text);
// About how many bytes a string of the tensor has.
double typical_size(const Tensor *strings);

// Makes one string. With no memory, it only measures.
typedef struct {
    char *data;
    int64_t size;
} Writer;

INLINE Writer writer_of(const Tensor *out, int64_t i) { return (Writer){(char *)((String *)out->data)[i].data, 0}; }
INLINE void finish(Writer w, const Tensor *out, int64_t i) { ((String *)out->data)[i].size = w.size; }

INLINE void put(Writer *w, String s) {
    if (w->data) copy_bytes(w->data + w->size, s.data, (size_t)s.size);
    w->size += s.size;
}

// Gives each string of the tensor memory for the size that it has.
void place_strings(Call *c, Tensor *strings);
// Fills the first output with new strings. The task runs twice: its writers first measure, and then write.
void write_strings(Call *c, int64_t rows, double cycles, RowTask *task, const void *context);

// numbers.c. Writes a FLOAT32, FLOAT64 or integer of 32 or 64 bits. Returns false for all but decimal text that fits.
bool parse_number(String text, DType dtype, void *out);
