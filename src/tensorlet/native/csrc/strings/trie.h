// Looking texts up in a trie that lies in darts-clone's double array. A model gave it, so every place is checked.
#pragma once

#include "text.h"

typedef struct {
    const uint32_t *units;
    uint64_t count;
} Trie;

INLINE Trie trie_of(const Tensor *units) { return (Trie){units->data, (uint64_t)units->size}; }
INLINE uint64_t children_of(uint64_t node, uint32_t unit) { return node ^ unit >> 10 << (unit >> 6 & 8); }

// The size of the longest start of the text that is a key below the node, and its number. 0: none. -1: it is damaged.
INLINE int64_t longest_key(Trie trie, uint64_t node, String s, uint32_t *number) {
    if (node >= trie.count) return -1;
    int64_t found = 0;
    node = children_of(node, trie.units[node]);
    for (int64_t i = 0; i < s.size; i++) {
        if ((node ^= byte_at(s, i)) >= trie.count) return -1;
        uint32_t unit = trie.units[node];
        if ((unit & 0x800000FF) != byte_at(s, i)) break;
        if ((node = children_of(node, unit)) >= trie.count) return -1;
        if (unit & 0x100) found = i + 1, *number = trie.units[node] & 0x7FFFFFFF;
    }
    return found;
}
