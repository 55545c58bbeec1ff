/* The few dynamic n-grams that can pass the limits, with what each one drafts.
 *
 * The dynamic cache is large, but it changes only at a merge, and most of its n-grams were seen
 * once and can never be drafted. So drafting does not look at it: it asks a bitmap small enough
 * to stay in the CPU's cache, and then this table. The price: a merge has to keep both current. */
#pragma once
#include "base/heap.h"
#include "tuned/tail.h"

/* A token, NO_TOKEN, or below that a node whose followers must be weighed to know. */
typedef int32_t verdict;

static inline verdict contested(uint32_t node) { return -1 - (int32_t)node; }
static inline uint32_t contested_node(verdict value) { return (uint32_t)(-1 - value); }

typedef struct {
    uint64_t tokens; /* up to three */
    int32_t extra;   /* n, or for a 4-gram 4 plus its first token; 0 in an empty slot */
    verdict value;
} listing;

typedef struct {
    listing *slots;
    uint64_t *filter;
    uint32_t mask, count;
    int line_shift; /* leaves as many bits of a hash as it takes to name a line of the filter */
} shortlist;

enum { FILTER_BITS_PER_SLOT = 16 };

ALWAYS_INLINE listing key_of(tail end, int n) {
    if (n == WB_MAX_NGRAM) return (listing){end.three, WB_MAX_NGRAM + end.fourth, NO_TOKEN};
    return (listing){end.three & (((uint64_t)1 << n * TAIL_BITS) - 1), n, NO_TOKEN};
}

ALWAYS_INLINE uint32_t listing_hash(listing key) {
    uint64_t mixed = key.tokens + (uint64_t)key.extra * 0xc2b2ae3d27d4eb4fu;
    return (uint32_t)((mixed ^ mixed >> 31) * 0x9e3779b97f4a7c15u >> 32);
}

/* The last two tokens choose a 64-byte line, so the bits for n = 2, 3 and 4 arrive together. */
ALWAYS_INLINE uint32_t filter_bit(const shortlist *self, listing key) {
    uint64_t line = (key.tokens & (((uint64_t)1 << 2 * TAIL_BITS) - 1)) * 0x9e3779b97f4a7c15u;
    uint64_t within = (key.tokens + (uint64_t)key.extra * 0x2545f491u) * 0xc2b2ae3d27d4eb4fu;
    return (uint32_t)(line >> self->line_shift << 9 | within >> 55);
}

ALWAYS_INLINE unsigned may_be_listed(const shortlist *self, listing key) {
    uint32_t bit = filter_bit(self, key);
    return self->filter[bit / 64] >> bit % 64 & 1;
}

/* The key's slot, or the empty one where it would go. */
ALWAYS_INLINE listing *shortlist_slot(const shortlist *self, listing key) {
    for (uint32_t at = listing_hash(key);; at++) {
        listing *slot = &self->slots[at & self->mask];
        TALLY(probes, 1);
        if (!slot->extra || (slot->tokens == key.tokens && slot->extra == key.extra)) return slot;
    }
}

static inline void shortlist_place(shortlist *self, listing *slot, listing entry) {
    uint32_t bit = filter_bit(self, entry);
    self->filter[bit / 64] |= (uint64_t)1 << bit % 64;
    self->count += !slot->extra;
    *slot = entry;
}

static inline void shortlist_free(shortlist *self) {
    free(self->slots);
    free(self->filter);
}

/* Also drops the n-grams that have stopped passing. */
NEVER_INLINE bool shortlist_grow(shortlist *self) {
    size_t slots = self->slots ? 2 * ((size_t)self->mask + 1) : 1024;
    size_t bits = slots * FILTER_BITS_PER_SLOT;
    if (bits > UINT32_MAX) return false;
    shortlist grown = {.slots = heap_zeroed(slots, sizeof(listing)),
                       .filter = heap_zeroed(bits / 64, sizeof(uint64_t)),
                       .mask = (uint32_t)(slots - 1),
                       .line_shift = 64 - __builtin_ctzll(bits / 512)};
    if (!grown.slots || !grown.filter) {
        shortlist_free(&grown);
        return false;
    }
    for (size_t i = 0; self->slots && i <= self->mask; i++)
        if (self->slots[i].extra && self->slots[i].value != NO_TOKEN)
            shortlist_place(&grown, shortlist_slot(&grown, self->slots[i]), self->slots[i]);
    shortlist_free(self);
    *self = grown;
    return true;
}

static inline bool shortlist_set(shortlist *self, listing key, verdict value) {
    if (value == NO_TOKEN && !may_be_listed(self, key)) return true;
    if (self->count > self->mask / 2 && !shortlist_grow(self)) return false;
    listing *slot = shortlist_slot(self, key);
    key.value = value;
    if (value != NO_TOKEN || slot->extra) shortlist_place(self, slot, key);
    return true;
}

static inline size_t shortlist_bytes(const shortlist *self) {
    return heap_bytes(self->slots) + heap_bytes(self->filter);
}
