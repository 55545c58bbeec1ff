#pragma once
#include "probe/show/key.h"

static void show_map(const ngram_map *map, const ngram *key) {
    uint32_t hash = slot_hash(key), home = hash & map->mask;
    uint64_t slots = map->size ? (uint64_t)map->mask + 1 : 0;
    work.probes = 0;
    uint32_t entry = map->size ? map_probe(map, key, hash)->entry : 0;
    printf("\"kind\": \"dense\", \"size\": %u, \"length\": %" PRIu64
           ", \"home\": %u, "
           "\"entry\": %u, \"segment_entries\": %d, \"slots\": {",
           map->size, slots, home, entry, SEGMENT_ENTRIES);
    /* A walk may wrap round the end, so these indexes may be beyond it. */
    EACH_NEAR(at, home, home + work.probes, slots ? slots + work.probes : 0) {
        map_slot slot = map->slots[at & map->mask];
        printf("%s\"%" PRId64 "\": [%u, %u]", COMMA, at, slot.hash, slot.entry);
    }
    printf("}, \"entries\": {");
    EACH_NEAR(at, entry, entry, entry ? map->size : 0) {
        printf("%s\"%" PRId64 "\": {", COMMA, at + 1);
        show_key(&storage_at(&map->entries, (size_t)at)->key);
        putchar('}');
    }
    putchar('}');
}
