/* Chains the positions of a history by a hash of the 1, 2 or 4 tokens that end there, so that a
 * search for the last few tokens visits only the places where they may be. */
#pragma once
#include "base/heap.h"
#include "drafters/history.h"

enum { CHAIN_BITS = 12, CHAIN_LEVELS = 3, NOWHERE = -1 };

typedef struct {
    int32_t earlier, later;
} neighbours;

typedef struct {
    neighbours *links; /* for each position */
    size_t linked, capacity;
    neighbours ends[1 << CHAIN_BITS]; /* of each chain */
} chains;

typedef struct {
    history history;
    chains by[CHAIN_LEVELS]; /* of 1 << level tokens; only those that are asked for get linked */
} chained_history;

/* The best level for finding n tokens. */
static inline int level_for(int n) { return n >= 4 ? 2 : n >= 2; }

static inline neighbours *chain_of(chained_history *past, int level, long end) {
    uint32_t hash = 0;
    for (long at = larger(end + 1 - (1 << level), 0); at <= end; at++)
        hash = (hash + (uint32_t)past->history.tokens[at]) * 2654435761u;
    return &past->by[level].ends[hash >> (32 - CHAIN_BITS)];
}

/* Links what was appended since the last time. NULL when memory ran out. */
static inline const neighbours *linked(chained_history *past, int level) {
    chains *c = &past->by[level];
    if (!c->linked) memset(c->ends, NOWHERE, sizeof c->ends);
    size_t length = past->history.length;
    if (!heap_reserve(&c->links, &c->capacity, length + 1, sizeof *c->links)) return NULL;
    for (; c->linked < length; c->linked++) {
        int32_t position = (int32_t)c->linked;
        neighbours *ends = chain_of(past, level, position);
        c->links[position] = (neighbours){ends->later, NOWHERE};
        *(ends->later == NOWHERE ? &ends->earlier : &c->links[ends->later].later) = position;
        ends->later = position;
    }
    return c->links;
}

static inline bool chained_resume(wb_drafter *self, size_t kept, bool cold) {
    (void)cold;
    chained_history *past = (chained_history *)self;
    for (int level = 0; level < CHAIN_LEVELS; level++) {
        chains *c = &past->by[level];
        if (!kept) c->linked = 0;
        while (c->linked > kept) {
            neighbours *ends = chain_of(past, level, (long)--c->linked);
            ends->later = c->links[c->linked].earlier;
            *(ends->later == NOWHERE ? &ends->earlier : &c->links[ends->later].later) = NOWHERE;
        }
    }
    history_keep(&past->history, kept);
    return true;
}

static inline void chained_reset(wb_drafter *self) { chained_resume(self, 0, true); }

static inline wb_status chained_merge(wb_drafter *self, wb_job *job) {
    (void)job;
    chained_reset(self);
    return WB_OK;
}

static inline size_t chained_bytes(const wb_drafter *self) {
    size_t bytes = history_bytes(self);
    for (int level = 0; level < CHAIN_LEVELS; level++) {
        const chains *c = &((const chained_history *)self)->by[level];
        if (c->capacity) bytes += sizeof c->ends + c->capacity * sizeof *c->links;
    }
    return bytes;
}

static inline void chained_destroy(wb_drafter *self) {
    for (int level = 0; level < CHAIN_LEVELS; level++)
        free(((chained_history *)self)->by[level].links);
    history_destroy(self);
}
