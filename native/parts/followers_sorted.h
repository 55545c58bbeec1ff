/* An n-gram's followers as one array, sorted by token. For cat:2, dog:1, end:5:
 *
 *     [(cat,2) (dog,1) (end,5)]
 *
 * The price: a new follower moves the ones after it, and finding one takes a binary search. */
#pragma once
#include "base/heap.h"
#include "base/record.h"

#ifndef SEARCH_PART
#define SEARCH_PART "parts/search_halving.h"
#endif
#include SEARCH_PART

typedef struct {
    wb_pair *pairs;
    uint32_t size, capacity;
} followers;

static inline const wb_pair *followers_first(const followers *list) {
    return list->size ? list->pairs : NULL;
}

static inline const wb_pair *followers_next(const followers *list, const wb_pair *pair) {
    return pair + 1 < list->pairs + list->size ? pair + 1 : NULL;
}

static inline wb_pair *followers_find(const followers *list, int32_t token) {
    uint32_t at = lower_bound(list->pairs, list->size, token);
    return at < list->size && list->pairs[at].token == token ? &list->pairs[at] : NULL;
}

static inline bool followers_reserve(followers *list, uint32_t wanted) {
    size_t capacity = list->capacity;
    if (!heap_reserve(&list->pairs, &capacity, wanted, sizeof *list->pairs)) return false;
    list->capacity = (uint32_t)capacity;
    return true;
}

static inline bool followers_add(followers *list, wb_pair pair) {
    uint32_t at = lower_bound(list->pairs, list->size, pair.token);
    if (at < list->size && list->pairs[at].token == pair.token) {
        list->pairs[at].count = add_counts(list->pairs[at].count, pair.count);
        return true;
    }
    if (!followers_reserve(list, list->size + 1)) return false;
    if (at < list->size) {
        TALLY(bytes_copied, (list->size - at) * sizeof pair);
        memmove(list->pairs + at + 1, list->pairs + at, (list->size - at) * sizeof pair);
    }
    list->pairs[at] = pair;
    list->size++;
    return true;
}

static inline int by_token(const void *a, const void *b) {
    return ((const wb_pair *)a)->token - ((const wb_pair *)b)->token;
}

/* A file's followers come in any order, and a token may come twice. */
static inline bool followers_load(followers *list, const wb_record *record) {
    uint32_t size = list->size + record->length;
    if (!followers_reserve(list, size)) return false;
    wb_pair *pairs = list->pairs;
    memcpy(pairs + list->size, record->pairs, record->length * sizeof *pairs);
    if (size > 1) qsort(pairs, size, sizeof *pairs, by_token);
    uint32_t last = 0;
    for (uint32_t i = 1; i < size; i++) {
        if (pairs[i].token != pairs[last].token)
            pairs[++last] = pairs[i];
        else
            pairs[last].count = add_counts(pairs[last].count, pairs[i].count);
    }
    list->size = last + 1;
    return true;
}

/* `copy` starts empty, and must be freed even if this fails. */
static inline bool followers_copy(followers *copy, const followers *list) {
    if (!list->size) return true;
    if (!followers_reserve(copy, list->size)) return false;
    TALLY(bytes_copied, list->size * sizeof *list->pairs);
    memcpy(copy->pairs, list->pairs, list->size * sizeof *list->pairs);
    copy->size = list->size;
    return true;
}

static inline void followers_move(followers *to, followers *from) { *to = *from; }

static inline void followers_free(followers *list) {
    free(list->pairs);
    *list = (followers){0};
}

static inline size_t followers_bytes(const followers *list) { return heap_bytes(list->pairs); }
