/* One n-gram with its followers: the unit in which caches are read and written. */
#pragma once
#include "base/base.h"

typedef struct {
    int32_t key[WB_MAX_NGRAM]; /* oldest token first, padded with NO_TOKEN */
    uint32_t length;
    const wb_pair *pairs;
} wb_record;

/* Called once for each record, which is valid only during the call. */
typedef wb_status (*wb_record_fn)(void *user, const wb_record *record);

static inline int record_order(const wb_record *record) {
    int n = 0;
    while (n < WB_MAX_NGRAM && record->key[n] != NO_TOKEN) n++;
    return n;
}
