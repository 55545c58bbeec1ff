/* A node-based hash table, laid out like C++'s std::unordered_map. All nodes form one list, in
 * which those of a bucket are neighbours. A bucket points at the node before its first.
 *
 *     buckets  [0]     [1]  [2]
 *               |       -    |
 *              head -> A -> B -> C        A and B hash to 0, C to 2
 *
 * The price: a division to find the bucket, and a pointer to chase at every step. */
#pragma once
#include "base/heap.h"

typedef struct chain_node {
    struct chain_node *next;
} chain_node;

/* Buckets may point at `head`, so a table that holds anything must not move. */
typedef struct {
    chain_node **buckets;
    chain_node head;
    uint32_t bucket_count, size;
} chain;

typedef uint64_t (*chain_hash)(const chain_node *node);

static inline chain_node *chain_first_in(const chain *table, size_t bucket) {
    return table->buckets[bucket] ? table->buckets[bucket]->next : NULL;
}

static inline chain_node *chain_next_in(const chain *table, size_t bucket, const chain_node *node,
                                        chain_hash hash) {
    return node->next && hash(node->next) % table->bucket_count == bucket ? node->next : NULL;
}

static inline void chain_link(chain *table, chain_node *node, chain_hash hash) {
    chain_node **before = &table->buckets[hash(node) % table->bucket_count];
    if (!*before) {
        /* A new bucket goes to the front, and so comes before the one that was there. */
        if (table->head.next) table->buckets[hash(table->head.next) % table->bucket_count] = node;
        *before = &table->head;
    }
    node->next = (*before)->next;
    (*before)->next = node;
}

static inline bool chain_grow(chain *table, chain_hash hash) {
    /* Each about twice the last. */
    static const uint32_t primes[] = {
        13,       29,        59,        127,       257,       541,       1109,
        2357,     5087,      10273,     20753,     42043,     85229,     172933,
        351061,   712697,    1447153,   2938679,   5967347,   12117689,  24607243,
        49969847, 101473717, 206062531, 418451333, 849749479, 1725587117};
    size_t i = 0;
    while (primes[i] <= table->bucket_count)
        if (++i == sizeof primes / sizeof *primes) return false;
    chain_node **buckets = heap_zeroed(primes[i], sizeof *buckets);
    if (!buckets) return false;
    chain_node *node = table->head.next;
    free(table->buckets);
    *table = (chain){.buckets = buckets, .bucket_count = primes[i], .size = table->size};
    for (chain_node *next; node; node = next) {
        next = node->next;
        chain_link(table, node, hash);
    }
    return true;
}

/* Takes the node, and frees it if there is no memory to link it. */
static inline bool chain_insert(chain *table, chain_node *node, chain_hash hash) {
    if (table->size == table->bucket_count && !chain_grow(table, hash)) {
        free(node);
        return false;
    }
    chain_link(table, node, hash);
    table->size++;
    return true;
}

static inline void chain_free(chain *table) {
    for (chain_node *node = table->head.next, *next; node; node = next) {
        next = node->next;
        free(node);
    }
    free(table->buckets);
    *table = (chain){0};
}

static inline size_t chain_bytes(const chain *table) {
    /* Nodes are all of one size. */
    return heap_bytes(table->buckets) + table->size * heap_bytes(table->head.next);
}
