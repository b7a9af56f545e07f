// Looking texts up in a trie that lies in darts-clone's double array. A model gave it, so every place is checked.
#pragma once

#include "text.h"

typedef struct {
    const uint32_t *units;
    uint64_t count;
} Trie;

INLINE Trie trie_of(const Tensor *units) { return (Trie){units->data, (uint64_t)units->size}; }
INLINE uint64_t children_of(uint64_t node, uint32_t unit) { return node ^ unit >> 10 << (unit >> 6 & 8); }

// A way down from a node, a byte at a time.
typedef struct {
    Trie trie;
    uint64_t children;
    bool is_key, is_damaged;
} Walk;

INLINE Walk walk_from(Trie trie, uint64_t node) {
    return (Walk){trie, node < trie.count ? children_of(node, trie.units[node]) : UINT64_MAX, false,
                  node >= trie.count};
}

// Returns whether any key goes on with the byte.
INLINE bool advance(Walk *w, uint8_t byte) {
    uint64_t node = w->children ^ byte;
    if (node < w->trie.count) {
        uint32_t unit = w->trie.units[node];
        if ((unit & 0x800000FF) != byte) return false;
        w->children = children_of(node, unit), w->is_key = unit & 0x100;
        if (w->children < w->trie.count) return true;
    }
    w->is_damaged = true;
    return false;
}

INLINE uint32_t key_number(Walk w) { return w.trie.units[w.children] & 0x7FFFFFFF; }

// The size of the longest start of the text that is a key below the node, and its number. 0: none. -1: it is damaged.
INLINE int64_t longest_key(Trie trie, uint64_t node, String s, uint32_t *number) {
    int64_t found = 0;
    Walk walk = walk_from(trie, node);
    for (int64_t i = 0; i < s.size && advance(&walk, byte_at(s, i)); i++)
        if (walk.is_key) found = i + 1, *number = key_number(walk);
    return walk.is_damaged ? -1 : found;
}
