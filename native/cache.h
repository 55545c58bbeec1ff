/* A cache is a map from n-grams to followers, whichever parts those two are made of. */
#pragma once
#include "base/heap.h"
#include "base/record.h"
#include "ngram.h"

#define EACH_FOLLOWER(pair, list) \
    for (const wb_pair *pair = followers_first(list); pair; pair = followers_next(list, pair))

static inline wb_status cache_add_record(void *cache, const wb_record *record) {
    ngram key = ngram_before(record->key + WB_MAX_NGRAM, WB_MAX_NGRAM);
    followers *list = map_find_or_add(cache, &key);
    return list && followers_load(list, record) ? WB_OK : WB_NO_MEMORY;
}

static inline wb_status cache_merge(ngram_map *into, const ngram_map *from, wb_job *job) {
    map_entry *entry = NULL;
    for (size_t i = 0; i < from->size; i++) {
        if (job->cancel) return WB_CANCELLED;
        entry = map_next(from, entry, i);
        followers *list = map_find_or_add(into, &entry->key);
        if (!list) return WB_NO_MEMORY;
        EACH_FOLLOWER (pair, &entry->list) {
            if (!followers_add(list, *pair)) return WB_NO_MEMORY;
        }
    }
    return WB_OK;
}

static inline wb_status cache_each_record(const ngram_map *cache, wb_record_fn visit, void *user,
                                          wb_job *job) {
    wb_pair *pairs = NULL;
    size_t capacity = 0;
    map_entry *entry = NULL;
    wb_status status = WB_OK;
    for (size_t i = 0; i < cache->size && status == WB_OK; i++) {
        entry = map_next(cache, entry, i);
        if (!heap_reserve(&pairs, &capacity, entry->list.size, sizeof *pairs)) {
            status = WB_NO_MEMORY;
            break;
        }
        wb_record record = {.pairs = pairs};
        memcpy(record.key, &entry->key, sizeof record.key);
        EACH_FOLLOWER (pair, &entry->list) {
            pairs[record.length++] = *pair;
        }
        status = visit(user, &record);
        if (status == WB_OK) status = wb_progress(job, i, cache->size);
    }
    free(pairs);
    return status;
}

static inline size_t cache_bytes(const ngram_map *cache) {
    size_t bytes = map_bytes(cache);
    map_entry *entry = NULL;
    for (size_t i = 0; i < cache->size; i++) {
        entry = map_next(cache, entry, i);
        bytes += followers_bytes(&entry->list);
    }
    return bytes;
}

static inline void cache_free(ngram_map *cache) {
    map_entry *entry = NULL;
    for (size_t i = 0; i < cache->size; i++) {
        entry = map_next(cache, entry, i);
        followers_free(&entry->list);
    }
    map_free(cache);
}
