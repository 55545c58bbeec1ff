/* The runs' next grams play a tournament: each node of a tree holds the lesser of its two children,
 * so the root is the least of all, and replacing it replays only the matches on its way up. The
 * run's number rides in the low bits, which makes a match one comparison with no branch. */
#include "builder/merge.h"

#define RUN_NUMBER_BITS 10
#define EXHAUSTED (~(gram)0)
#define PROGRESS_EVERY (1u << 16)

_Static_assert(MERGE_MAX_RUNS <= 1 << RUN_NUMBER_BITS && GRAM_BITS + RUN_NUMBER_BITS < 128,
               "a gram and a run's number share 128 bits");

typedef struct {
    const run_store *store;
    size_t runs;
    run_reader *readers;
    gram *tree; /* the root is node 1, and run i's leaf is node runs + i */
    uint64_t entries, entries_read;
    wb_job *job;
} tournament;

static inline wb_status advance(tournament *match, size_t number) {
    run_reader *reader = &match->readers[number];
    gram least = EXHAUSTED;
    if (!run_finished(reader)) {
        TRY(run_read(reader, match->store, match->job));
        least = reader->packed << RUN_NUMBER_BITS | number;
    }
    gram *tree = match->tree;
    size_t node = match->runs + number;
    for (; node > 1; node /= 2) {
        tree[node] = least;
        gram rival = tree[node ^ 1];
        least = rival < least ? rival : least;
    }
    tree[node] = least;
    return WB_OK;
}

static wb_status start(tournament *match, const run_store *store, size_t runs, wb_job *job) {
    *match = (tournament){.store = store, .job = job};
    match->readers = wb_calloc(runs, sizeof *match->readers);
    match->tree = wb_malloc(2 * runs * sizeof *match->tree);
    if (!match->readers || !match->tree) return WB_NO_MEMORY;
    match->runs = runs;
    for (size_t node = 0; node < 2 * runs; node++) match->tree[node] = EXHAUSTED;
    const run *source = store->oldest;
    for (size_t number = 0; number < runs; number++, source = source->next) {
        match->readers[number].next_block = source->blocks;
        match->entries += source->entries;
        TRY(advance(match, number));
    }
    return WB_OK;
}

static void finish(tournament *match) {
    for (size_t number = 0; number < match->runs; number++) free(match->readers[number].buffer);
    free(match->readers);
    free(match->tree);
}

static inline bool has_more(const tournament *match) { return match->tree[1] != EXHAUSTED; }

static inline gram least_gram(const tournament *match) { return match->tree[1] >> RUN_NUMBER_BITS; }

/* Takes the least gram out of every run that has it. */
static inline wb_status take(tournament *match, gram *packed, uint64_t *count) {
    *packed = least_gram(match);
    *count = 0;
    do {
        size_t number = (size_t)match->tree[1] & ((1u << RUN_NUMBER_BITS) - 1);
        *count += match->readers[number].count;
        TRY(advance(match, number));
        if (++match->entries_read % PROGRESS_EVERY == 0) {
            TRY(wb_progress(match->job, match->entries_read, match->entries));
        }
    } while (least_gram(match) == *packed);
    return WB_OK;
}

static wb_status write_run(tournament *match, run_writer *writer) {
    while (has_more(match)) {
        gram packed;
        uint64_t count;
        TRY(take(match, &packed, &count));
        TRY(run_write(writer, packed, count));
    }
    return WB_OK;
}

wb_status merge_down_to(run_store *store, size_t most, wb_job *job) {
    while (store->count > most) {
        size_t excess = store->count - most, runs = excess < most ? excess + 1 : most;
        tournament match;
        run_writer writer;
        run_begin(&writer, store, job);
        wb_status status = start(&match, store, runs, job);
        if (status == WB_OK) status = write_run(&match, &writer);
        finish(&match);
        TRY(run_end(&writer, status));
        while (runs-- > 0) run_store_drop_oldest(store);
    }
    return WB_OK;
}

static wb_status visit_records(tournament *match, wb_pair *pairs, wb_record_fn visit, void *user,
                               uint64_t *saturated) {
    while (has_more(match)) {
        wb_record record = {.pairs = pairs};
        gram packed;
        do {
            uint64_t count;
            TRY(take(match, &packed, &count));
            if (count > WB_MAX_COUNT) {
                count = WB_MAX_COUNT;
                ++*saturated;
            }
            pairs[record.length++] = (wb_pair){gram_follower(packed), (uint32_t)count};
        } while (gram_same_key(least_gram(match), packed));
        gram_unpack_key(packed, record.key);
        TRY(visit(user, &record));
    }
    return WB_OK;
}

wb_status merge_to_records(const run_store *store, wb_record_fn visit, void *user,
                           uint64_t *saturated, wb_job *job) {
    *saturated = 0;
    if (store->count == 0) return WB_OK;
    tournament match;
    wb_status status = start(&match, store, store->count, job);
    /* Room for the longest possible record; pages that are never touched cost nothing. */
    size_t longest = match.entries <= WB_MAX_TOKEN ? match.entries + 1 : WB_MAX_TOKEN + 1;
    wb_pair *pairs = wb_malloc(longest * sizeof *pairs);
    if (status == WB_OK) {
        status = pairs ? visit_records(&match, pairs, visit, user, saturated) : WB_NO_MEMORY;
    }
    free(pairs);
    finish(&match);
    return status;
}
