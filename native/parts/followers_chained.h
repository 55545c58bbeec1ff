/* An n-gram's followers as a hash table of their own. For cat:2, dog:1, end:5:
 *
 *     [13 buckets]    head -> (end,5) -> (dog,1) -> (cat,2)
 *
 * The price: an allocation for each follower and one for the buckets, even though most n-grams
 * have a single follower. */
#pragma once
#include "base/record.h"
#include "parts/chain.h"

typedef chain followers;

typedef struct {
    chain_node link;
    wb_pair pair;
} follower_node;

static inline uint64_t follower_hash(const chain_node *node) {
    return (uint64_t)((const follower_node *)node)->pair.token;
}

static inline wb_pair *pair_in(chain_node *node) {
    return node ? &((follower_node *)node)->pair : NULL;
}

static inline const wb_pair *followers_first(const followers *list) {
    return pair_in(list->head.next);
}

static inline const wb_pair *followers_next(const followers *list, const wb_pair *pair) {
    (void)list;
    const follower_node *node = (const void *)((const char *)pair - offsetof(follower_node, pair));
    return pair_in(node->link.next);
}

static inline wb_pair *followers_find(const followers *list, int32_t token) {
    if (!list->size) return NULL;
    size_t bucket = (uint64_t)token % list->bucket_count;
    chain_node *node = chain_first_in(list, bucket);
    for (; node; node = chain_next_in(list, bucket, node, follower_hash)) {
        TALLY(probes, 1);
        if (pair_in(node)->token == token) break;
    }
    return pair_in(node);
}

static inline bool followers_add(followers *list, wb_pair pair) {
    wb_pair *known = followers_find(list, pair.token);
    if (known) {
        known->count = add_counts(known->count, pair.count);
        return true;
    }
    follower_node *node = heap_new(sizeof *node);
    if (!node) return false;
    node->pair = pair;
    return chain_insert(list, &node->link, follower_hash);
}

static inline bool followers_load(followers *list, const wb_record *record) {
    for (uint32_t i = 0; i < record->length; i++)
        if (!followers_add(list, record->pairs[i])) return false;
    return true;
}

/* `copy` starts empty, and must be freed even if this fails. */
static inline bool followers_copy(followers *copy, const followers *list) {
    if (!list->size) return true;
    if (!(copy->buckets = heap_zeroed(list->bucket_count, sizeof *copy->buckets))) return false;
    copy->bucket_count = list->bucket_count;
    TALLY(bytes_copied, list->bucket_count * sizeof *copy->buckets);
    chain_node *last = &copy->head;
    for (chain_node *original = list->head.next; original; original = original->next) {
        follower_node *node = heap_new(sizeof *node);
        if (!node) return false;
        *node = (follower_node){.pair = *pair_in(original)};
        TALLY(bytes_copied, sizeof *node);
        chain_node **before = &copy->buckets[follower_hash(original) % copy->bucket_count];
        if (!*before) *before = last;
        last = last->next = &node->link;
        copy->size++;
    }
    return true;
}

static inline void followers_move(followers *to, followers *from) {
    *to = *from;
    if (to->size) to->buckets[follower_hash(to->head.next) % to->bucket_count] = &to->head;
}

static inline void followers_free(followers *list) { chain_free(list); }

static inline size_t followers_bytes(const followers *list) { return chain_bytes(list); }
