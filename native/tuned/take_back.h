/* Uncounts the end of a text, so that a replay can go on from what came before it. The nodes stay,
 * with counts of 0, which the rule treats as it does an n-gram that it has never seen. */
#pragma once
#include "tuned/trie.h"

static inline void trie_uncount(trie *self, node_id id, int32_t token) {
    node *parent = &self->nodes[id];
    bool is_first = parent->first.token == token;
    (is_first ? &parent->first : &self->edges[*edge_slot(self, id, token)].pair)->count--;
    parent->total--;
    if (parent->best.token != token) return;
    parent->best = NO_FOLLOWER;
    if (parent->first.count) summarise(parent, parent->first, 0);
    EACH_OTHER (way, self, parent) {
        if (way->pair.count) summarise(parent, way->pair, 0);
    }
}

/* `from` is on the four tokens before these. */
static inline void trie_take_back(trie *self, cursor from, const int32_t *tokens, size_t count) {
    for (size_t i = 0; i < count; i++) {
        for (int level = 0; level < LEVELS; level++) trie_uncount(self, from.at[level], tokens[i]);
        trie_follow(self, &from, tokens[i]);
    }
}
