/* Merges sorted runs into one stream, adding up the counts of equal grams. */
#pragma once
#include "builder/runs.h"

#define MERGE_MAX_RUNS 1024

/* Merges the oldest runs into one until `most` are left, so that each can have a read buffer. */
wb_status merge_down_to(run_store *store, size_t most, wb_job *job);

/* Visits the records of all runs, which are at most MERGE_MAX_RUNS, in order. Counts the pairs that
 * had to be held at WB_MAX_COUNT. */
wb_status merge_to_records(const run_store *store, wb_record_fn visit, void *user,
                           uint64_t *saturated, wb_job *job);
