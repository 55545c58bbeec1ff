/* The static cache is one array of pairs, and a binary-fuse map from 2-grams into it.
 *
 *     cell[h0] ^ cell[h1] ^ cell[h2] = position << 24 | length
 *     pairs  ... (cat,2) (dog,1) (end,5) ...
 *
 * The file is used as it lies, so loading is one read. The price: it cannot change, and it holds
 * no keys, so three more reads must check that the 2-gram was ever there. */
#pragma once
#include "formats/constmap.h"

#define STATIC_FORMAT "constmap"

typedef constmap static_cache;

static inline wb_status static_load(static_cache *cache, const char *path, wb_job *job) {
    return constmap_open(cache, path, job);
}

/* The followers of the two tokens before `end`, maybe none. `scratch` may be used to hold them. */
static inline const followers *static_find(const static_cache *cache, const int32_t *end,
                                           followers *scratch) {
    *scratch = (followers){0};
    scratch->pairs = (wb_pair *)constmap_find(cache, end[-2], end[-1], &scratch->size);
    TALLY(probes, scratch->pairs ? 6 : cache->map.values ? 3 : 0);
    return scratch;
}

static inline size_t static_bytes(const static_cache *cache) { return constmap_bytes(cache); }

static inline void static_free(static_cache *cache) { constmap_close(cache); }
