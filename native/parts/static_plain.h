/* The static cache is a map like the other two, filled from a llama-format file.
 *
 * The price: every record is parsed, hashed and allocated at each start, to build a structure
 * that can change although it never will. */
#pragma once
#include "cache.h"
#include "formats/llama.h"

#define STATIC_FORMAT "llama"

typedef ngram_map static_cache;

static inline wb_status static_load(static_cache *cache, const char *path, wb_job *job) {
    return llama_each_record(path, cache_add_record, cache, job);
}

/* The followers of the two tokens before `end`, maybe none. `scratch` may be used to hold them. */
static inline const followers *static_find(const static_cache *cache, const int32_t *end,
                                           followers *scratch) {
    ngram key = ngram_before(end, 2);
    const followers *list = map_find(cache, &key);
    *scratch = (followers){0};
    return list ? list : scratch;
}

static inline size_t static_bytes(const static_cache *cache) { return cache_bytes(cache); }

static inline void static_free(static_cache *cache) { cache_free(cache); }
