/* Counting by sorting, with no hash table:
 *
 *     tokens --> a batch of grams --> sorted runs, a thread each --> one merge --> records
 *                   (batch.h)          (runs.h: memory or disk)       (merge.h)
 *
 * Memory is touched in order rather than at random, and its use does not grow with the corpus. The
 * result is sorted, so it is the same for any number of threads and any budget. */
#pragma once
#include "api/cache.h"
#include "base/record.h"

/* Visits the sums so far, by key and then by follower. More may be added afterwards. */
wb_status tally_each_record(wb_tally *tally, wb_record_fn visit, void *user, wb_job *job);
