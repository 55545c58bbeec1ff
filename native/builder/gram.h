/* An n-gram and one follower as a single number, so that counting is sorting.
 *
 *     bit   105     84        63        42        21          0
 *         | n ^ 2 | token 4 | token 3 | token 2 | token 1 | follower |     counted back from it
 *
 * Sorting brings a key's followers together, in order of token. A 2-gram has nothing above bit 62,
 * so the common case is sorted as 64-bit words. */
#pragma once
#include "base/record.h"

typedef unsigned __int128 gram;

#define GRAM_TOKEN_BITS 21
#define GRAM_ORDER_SHIFT ((WB_MAX_NGRAM + 1) * GRAM_TOKEN_BITS)
#define GRAM_BITS (GRAM_ORDER_SHIFT + 3)

static inline gram gram_order_bits(int order) { return (gram)(order ^ 2) << GRAM_ORDER_SHIFT; }

/* OR a follower into the result to complete it. */
static inline gram gram_of_key(const wb_record *record) {
    int order = record_order(record);
    gram packed = 0;
    for (int i = 0; i < order; i++) packed = (packed | (uint32_t)record->key[i]) << GRAM_TOKEN_BITS;
    return packed | gram_order_bits(order);
}

static inline int32_t gram_follower(gram packed) { return (int32_t)(packed & WB_MAX_TOKEN); }

static inline bool gram_same_key(gram a, gram b) { return (a ^ b) <= WB_MAX_TOKEN; }

static inline void gram_unpack_key(gram packed, int32_t key[WB_MAX_NGRAM]) {
    int order = (int)(packed >> GRAM_ORDER_SHIFT) ^ 2;
    for (int i = 0; i < WB_MAX_NGRAM; i++) key[i] = NO_TOKEN;
    for (int i = order - 1; i >= 0; i--) key[i] = gram_follower(packed >>= GRAM_TOKEN_BITS);
}
