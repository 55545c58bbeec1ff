/* Grams waiting to be sorted. An entry is one word for a 2-gram seen once, or else three words:
 * a gram's low half, its high half and a count. */
#pragma once
#include "builder/runs.h"

enum { NARROW_WORDS = 1, WIDE_WORDS = 3 };

/* One buffer fills while threads sort the other, so the tokenizer need not wait for them. */
typedef struct {
    uint64_t *entries, *sorting, *scratch;
    size_t count, capacity;
    int words;
    struct slice *slices; /* of `sorting` */
    size_t slice_count;
} batch;

enum { BATCH_BUFFERS = 3 };

/* `capacity` and `words` are set first. Does nothing if the buffers are there. */
wb_status batch_allocate(batch *waiting);
/* Waits for the threads and frees the buffers. */
void batch_free(batch *waiting);

static inline void batch_put(batch *waiting, gram packed, uint32_t count) {
    uint64_t *entry = waiting->entries + waiting->count++ * (size_t)waiting->words;
    entry[0] = (uint64_t)packed;
    if (waiting->words == NARROW_WORDS) return;
    entry[1] = (uint64_t)(packed >> 64);
    entry[2] = count;
}

/* Empties the batch: threads each take a slice, to sort it and add it to the store as one run. */
wb_status batch_hand_over(batch *waiting, int threads, run_store *store, wb_job *job);
/* Waits until all that was handed over is in the store. */
wb_status batch_wait(batch *waiting, wb_job *job);
