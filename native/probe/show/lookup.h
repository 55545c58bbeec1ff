/* Describes a lookup in the published stages. `probes` is always the stage's own count. */
#pragma once
#include "probe/view.h"

static void show_search(const followers *list, int32_t token) {
    if (!list || !list->size) return;
    work.probes = 0;
    bool found = followers_find(list, token) != NULL;
    printf(", \"followers\": {\"found\": %d, \"probes\": %" PRIu64 ", ", found, work.probes);
    show_followers(list, token);
    putchar('}');
}

static void show_cache(const char *name, const ngram_map *map, question asked) {
    ngram key = ngram_before(asked.tokens + 2, 2);
    work.probes = 0;
    const followers *list = map_find(map, &key);
    printf("\"%s\": {\"map\": {\"found\": %d, \"probes\": %" PRIu64 ", ", name, list != NULL,
           work.probes);
    show_map(map, &key);
    putchar('}');
    show_search(list, asked.follower);
    putchar('}');
}
