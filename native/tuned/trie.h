/* N-gram counts as a trie in which something new costs almost nothing.
 *
 * Most n-grams occur once, so a node is named after the place where its n-gram first ended:
 * node 4 * position + (n - 1). Its first follower is then the next token of the text, and that
 * child's name is its own plus five. Only a second, different follower needs a hashed edge.
 *
 *     text      the    cat        sat           the    dog
 *     n = 1     the -. cat -.     sat -.         .     dog
 *     n = 2          the cat -.  cat sat -.  sat the   the dog   <- edge (the, dog)
 *     n = 3                  the cat sat  cat sat the  ...
 *
 * A cursor holds the nodes of the last 1 to 4 tokens, so a new token is a step and not four
 * lookups. The price: four nodes for every token, whether or not its n-grams are new. */
#pragma once
#include "base/heap.h"
#include "tuned/ideas.h"

/* 0 is no node. */
typedef uint32_t node_id;
enum { LEVELS = WB_MAX_NGRAM, FIRST_CHILD = LEVELS + 1 };
#define MOST_NODES ((size_t)1 << 31)

typedef struct {
    uint32_t total; /* stops at UINT32_MAX; trie_total is exact */
    wb_pair best;   /* the largest count, and the lowest token among equals */
    wb_pair first;
    uint32_t others; /* a list of edges, ending in 0 */
} node;

typedef struct {
    node_id parent, child;
    wb_pair pair;
    uint32_t sibling;
} edge;

typedef struct {
    node_id at[LEVELS]; /* the last 1, 2, 3 and 4 tokens */
    int depth;          /* how many of those had occurred before; the rest of `at` is stale */
} cursor;

typedef struct {
    node *nodes;
    edge *edges;
    uint32_t *slots;   /* open-addressed, of indexes into `edges` */
    node_id *unigrams; /* by token */
    node_id newest;    /* the first node of the latest position */
    uint32_t edge_count, slot_mask;
    size_t node_capacity, edge_capacity, unigram_count;
    size_t room; /* tokens that can be added before anything has to grow */
    cursor end;
} trie;

#define NO_FOLLOWER ((wb_pair){NO_TOKEN, 0})
#define EMPTY_NODE ((node){.best = NO_FOLLOWER, .first = NO_FOLLOWER})

ALWAYS_INLINE uint32_t edge_hash(node_id parent, int32_t token) {
    return (uint32_t)(((uint64_t)parent << 32 | (uint32_t)token) * 0x9e3779b97f4a7c15u >> 32) ^
           parent;
}

/* The slot of an edge, or the empty one where it would go. */
ALWAYS_INLINE uint32_t *edge_slot(const trie *self, node_id parent, int32_t token) {
    for (uint32_t at = edge_hash(parent, token);; at++) {
        uint32_t *slot = &self->slots[at & self->slot_mask];
        TALLY(probes, 1);
        if (!*slot) return slot;
        const edge *found = &self->edges[*slot];
        if (found->parent == parent && found->pair.token == token) return slot;
    }
}

ALWAYS_INLINE edge *edge_add(trie *self, uint32_t *slot, node_id parent, int32_t token,
                             node_id child) {
    edge *added = &self->edges[ *slot = ++self->edge_count];
    *added = (edge){parent, child, {token, 0}, self->nodes[parent].others};
    self->nodes[parent].others = self->edge_count;
    return added;
}

/* Records that `raised` has just grown by `amount`. */
ALWAYS_INLINE void summarise(node *parent, wb_pair raised, uint32_t amount) {
    uint32_t total = parent->total + amount;
    parent->total = total < amount ? UINT32_MAX : total;
    /* As one number, so that comparing needs no branch: by count, then by lower token. */
    uint64_t old = (uint64_t)parent->best.count << 32 | ~(uint32_t)parent->best.token;
    uint64_t new = (uint64_t)raised.count << 32 | ~(uint32_t)raised.token;
    uint64_t best = new > old ? new : old;
    parent->best = (wb_pair){(int32_t)~(uint32_t)best, (uint32_t)(best >> 32)};
}

ALWAYS_INLINE void begin_position(trie *self) {
    self->newest += LEVELS;
    self->room--;
    for (int level = 0; level < LEVELS; level++) self->nodes[self->newest + level] = EMPTY_NODE;
}

/* Counts `token` after each of the last 1 to 4 tokens. trie_prepare comes first. */
ALWAYS_INLINE void trie_append(trie *self, int32_t token) {
    /* Whichever of the latest n-grams were new now get their first follower. */
    wb_pair once = {token, 1};
    for (int level = 0; level < LEVELS; level++)
        self->nodes[self->newest + level] = (node){.total = 1, .best = once, .first = once};
    begin_position(self);

    node_id newest = self->newest, child = self->unigrams[token];
    int depth = child != 0, level = 0;
    self->unigrams[token] = child = child ? child : newest;
    for (int known = self->end.depth; level < known; level++) {
        node_id id = self->end.at[level];
        self->end.at[level] = child;
        node *parent = &self->nodes[id];
        wb_pair *pair = &parent->first;
        child = id + FIRST_CHILD;
        if (pair->token != token) {
            uint32_t *slot = edge_slot(self, id, token);
            edge *way =
                *slot ? &self->edges[*slot] : edge_add(self, slot, id, token, newest + level + 1);
            pair = &way->pair;
            child = way->child;
        }
        depth += child < newest;
        uint32_t amount = pair->count < WB_MAX_COUNT;
        pair->count += amount;
        summarise(parent, *pair, amount);
    }
    if (level < LEVELS) self->end.at[level] = child;
    self->end.depth = depth < LEVELS ? depth : LEVELS;
}

/* Moves a cursor over a drafted token, and changes nothing. */
ALWAYS_INLINE void trie_follow(const trie *self, cursor *from, int32_t token) {
    node_id child = (size_t)token < self->unigram_count ? self->unigrams[token] : 0;
    int level = 0;
    while (child) {
        node_id id = from->at[level];
        from->at[level++] = child;
        if (level > from->depth || level == LEVELS) break;
        child = self->nodes[id].first.token == token
                    ? id + FIRST_CHILD
                    : self->edges[*edge_slot(self, id, token)].child;
    }
    from->depth = level;
}

#define EACH_OTHER(way, self, parent)                                              \
    for (const edge *way = &(self)->edges[(parent)->others]; way != (self)->edges; \
         way = &(self)->edges[way->sibling])

static inline uint64_t trie_total(const trie *self, const node *parent) {
    if (USES(IDEA_SUMMARY) && parent->total < UINT32_MAX) return parent->total;
    uint64_t total = parent->first.count;
    EACH_OTHER (way, self, parent) {
        total += way->pair.count;
    }
    return total;
}
