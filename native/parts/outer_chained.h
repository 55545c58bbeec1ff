/* The map from n-grams to followers, with a node on the heap for each n-gram.
 *
 *     buckets  [0]  [1]  [2] ...
 *               |
 *              head -> (the cat: followers) -> (a dog: followers) -> ...
 *
 * The price: an allocation for each n-gram, and a lookup that visits scattered nodes. */
#pragma once
#include "ngram.h"
#include "parts/chain.h"

typedef chain ngram_map;

typedef struct {
    chain_node link;
    ngram key;
    followers list;
    uint64_t hash; /* kept, so that walking a bucket need not hash its keys again */
} map_entry;

static inline uint64_t entry_hash(const chain_node *node) {
    return ((const map_entry *)node)->hash;
}

static inline followers *map_find(const ngram_map *map, const ngram *key) {
    if (!map->size) return NULL;
    uint64_t hash = ngram_hash(key);
    size_t bucket = hash % map->bucket_count;
    chain_node *node = chain_first_in(map, bucket);
    for (; node; node = chain_next_in(map, bucket, node, entry_hash)) {
        map_entry *entry = (map_entry *)node;
        TALLY(probes, 1);
        if (entry->hash == hash && ngram_equal(&entry->key, key)) return &entry->list;
    }
    return NULL;
}

/* The key's followers, empty if it is new. NULL when memory ran out. */
static inline followers *map_find_or_add(ngram_map *map, const ngram *key) {
    followers *known = map_find(map, key);
    if (known) return known;
    map_entry *entry = heap_new(sizeof *entry);
    if (!entry) return NULL;
    *entry = (map_entry){.key = *key, .hash = ngram_hash(key)};
    return chain_insert(map, &entry->link, entry_hash) ? &entry->list : NULL;
}

/* Visits the entries: `previous` is NULL at first, and `index` counts from 0 to the map's size. */
static inline map_entry *map_next(const ngram_map *map, map_entry *previous, size_t index) {
    (void)index;
    return (map_entry *)(previous ? previous->link.next : map->head.next);
}

/* These two leave the followers to the caller. */
static inline void map_free(ngram_map *map) { chain_free(map); }

static inline size_t map_bytes(const ngram_map *map) { return chain_bytes(map); }
