/* If even the largest count would fail the limits, then so would whichever follower scores best.
 * This may reject, but never choose: the static weights can still favour another follower.
 *
 * The price: one more pass over the followers of the n-grams that do get scored. */
#pragma once
#include "cache.h"
#include "rule.h"

static inline bool worth_scoring(const followers *list, wb_limit limit) {
    uint64_t total = 0;
    uint32_t largest = 0;
    EACH_FOLLOWER (pair, list) {
        total += pair->count;
        if (pair->count > largest) largest = pair->count;
    }
    return passes(limit, largest, total);
}
