/* The map from n-grams to followers, open-addressed: small slots index densely stored entries.
 *
 *     slots    [ ] [hash,2] [hash,1] [ ] ...
 *     entries  1 (the cat: followers)  2 (a dog: followers) ...
 *
 * A lookup walks neighbouring slots, and reads an entry only when 32 bits of the hash agree.
 * The price: the slots must stay partly empty, and are all placed again when they double. */
#pragma once
#include "base/heap.h"
#include "ngram.h"

typedef struct {
    ngram key;
    followers list;
} map_entry;

#ifndef STORAGE_PART
#define STORAGE_PART "parts/storage_segmented.h"
#endif
#include STORAGE_PART

typedef struct {
    uint32_t hash;
    uint32_t entry; /* counts from 1; 0 is an empty slot */
} map_slot;

typedef struct {
    map_slot *slots;
    uint32_t mask, size;
    entry_storage entries;
} ngram_map;

/* The table is indexed by low bits, where the n-gram hash is weak, so mix the high ones down. */
static inline uint32_t slot_hash(const ngram *key) {
    uint64_t hash = ngram_hash(key);
    return (uint32_t)(((hash ^ hash >> 32) * 0xff51afd7ed558ccdu) >> 32);
}

/* The key's slot, or the empty one where it would go. */
static inline map_slot *map_probe(const ngram_map *map, const ngram *key, uint32_t hash) {
    for (uint32_t at = hash;; at++) {
        map_slot *slot = &map->slots[at & map->mask];
        TALLY(probes, 1);
        if (!slot->entry) return slot;
        if (slot->hash == hash &&
            ngram_equal(&storage_at(&map->entries, slot->entry - 1)->key, key))
            return slot;
    }
}

static inline followers *map_find(const ngram_map *map, const ngram *key) {
    if (!map->size) return NULL;
    uint32_t entry = map_probe(map, key, slot_hash(key))->entry;
    return entry ? &storage_at(&map->entries, entry - 1)->list : NULL;
}

static inline bool map_grow(ngram_map *map) {
    if (map->mask == UINT32_MAX) return false;
    uint32_t mask = map->slots ? 2 * map->mask + 1 : 15;
    map_slot *slots = heap_zeroed((size_t)mask + 1, sizeof *slots);
    if (!slots) return false;
    for (size_t i = 0; map->slots && i <= map->mask; i++) {
        if (!map->slots[i].entry) continue;
        uint32_t at = map->slots[i].hash;
        while (slots[at & mask].entry) at++;
        slots[at & mask] = map->slots[i];
    }
    free(map->slots);
    map->slots = slots;
    map->mask = mask;
    return true;
}

/* The key's followers, empty if it is new. NULL when memory ran out. */
static inline followers *map_find_or_add(ngram_map *map, const ngram *key) {
    if (map->size >= map->mask / 3 * 2 && !map_grow(map)) return NULL;
    uint32_t hash = slot_hash(key);
    map_slot *slot = map_probe(map, key, hash);
    if (!slot->entry) {
        if (!storage_extend(&map->entries, map->size)) return NULL;
        *storage_at(&map->entries, map->size) = (map_entry){.key = *key};
        *slot = (map_slot){hash, ++map->size};
    }
    return &storage_at(&map->entries, slot->entry - 1)->list;
}

/* Visits the entries: `previous` is NULL at first, and `index` counts from 0 to the map's size. */
static inline map_entry *map_next(const ngram_map *map, map_entry *previous, size_t index) {
    (void)previous;
    return storage_at(&map->entries, index);
}

/* These two leave the followers to the caller. */
static inline void map_free(ngram_map *map) {
    free(map->slots);
    storage_free(&map->entries);
    *map = (ngram_map){0};
}

static inline size_t map_bytes(const ngram_map *map) {
    return heap_bytes(map->slots) + storage_bytes(&map->entries);
}
