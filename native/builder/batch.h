/* Grams waiting to be sorted. An entry is one word for a 2-gram seen once, or else three words:
 * a gram's low half, its high half and a count. */
#pragma once
#include "builder/runs.h"

enum { NARROW_WORDS = 1, WIDE_WORDS = 3 };

typedef struct {
    uint64_t *entries, *scratch;
    size_t count, capacity;
    int words;
} batch;

static inline void batch_put(batch *waiting, gram packed, uint32_t count) {
    uint64_t *entry = waiting->entries + waiting->count++ * (size_t)waiting->words;
    entry[0] = (uint64_t)packed;
    if (waiting->words == NARROW_WORDS) return;
    entry[1] = (uint64_t)(packed >> 64);
    entry[2] = count;
}

/* Empties the batch into the store: each thread sorts a slice and writes it as one run. */
wb_status batch_to_runs(batch *waiting, int threads, run_store *store, wb_job *job);
