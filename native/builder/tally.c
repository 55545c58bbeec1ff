#include "builder/tally.h"

#include "base/drafter.h"
#include "builder/batch.h"
#include "builder/merge.h"
#include "formats/any_format.h"
#include "formats/pairs.h"

/* Larger slices make fewer runs to merge, but fall out of the CPU's cache and delay Ctrl-C. */
#define SLICE_BYTES ((uint64_t)16 << 20)
#define ROW_NUMBERS (WB_MAX_NGRAM + 2)

struct wb_tally {
    int order, threads;
    gram recent;     /* the last order + 1 tokens of the stream */
    uint64_t tokens; /* in the stream so far */
    batch waiting;
    run_store runs;
    size_t most_runs_merged;
    uint64_t saturated;
    bool broken; /* an addition stopped half-way */
};

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most) {
    return value < least ? least : value > most ? most : value;
}

wb_status wb_tally_new(int order, uint64_t memory, int threads, const char *spill_folder,
                       wb_tally **out, wb_job *job) {
    if (order < 0 || order > WB_MAX_NGRAM || memory < WB_TALLY_LEAST_BYTES || threads < 1 ||
        threads > WB_TALLY_MAX_THREADS) {
        return wb_fail(job, WB_BAD_INPUT, "The order, memory or threads are out of range.");
    }
    wb_tally *tally = wb_calloc(1, sizeof *tally);
    if (!tally) return WB_NO_MEMORY;
    tally->order = order;
    tally->threads = threads;
    /* One share for the runs, and the rest for the batch or, later, for the merge's buffers. */
    uint64_t share = memory / (BATCH_BUFFERS + 1);
    tally->waiting.words = order == 2 ? NARROW_WORDS : WIDE_WORDS;
    tally->waiting.capacity =
        clamp(share, 0, SLICE_BYTES * threads) / (tally->waiting.words * sizeof(uint64_t));
    tally->most_runs_merged = clamp(share / RUN_BLOCK_BYTES, 2, MERGE_MAX_RUNS);
    wb_status status = run_store_open(&tally->runs, share, spill_folder);
    if (status == WB_OK) {
        *out = tally;
    } else {
        wb_tally_free(tally);
    }
    return status;
}

void wb_tally_free(wb_tally *tally) {
    if (!tally) return;
    batch_free(&tally->waiting);
    run_store_close(&tally->runs);
    free(tally);
}

uint64_t wb_tally_saturated(const wb_tally *tally) { return tally->saturated; }

uint64_t wb_tally_spilled_bytes(wb_tally *tally) {
    pthread_mutex_lock(&tally->runs.lock);
    uint64_t bytes = tally->runs.spill.size;
    pthread_mutex_unlock(&tally->runs.lock);
    return bytes;
}

/* Marks the tally broken until `end_change` hears of success. */
static wb_status begin_change(wb_tally *tally, wb_job *job) {
    if (tally->broken) {
        return wb_fail(job, WB_BAD_INPUT, "This count was interrupted; start it again.");
    }
    tally->broken = true;
    return WB_OK;
}

static wb_status end_change(wb_tally *tally, wb_status status) {
    tally->broken = status != WB_OK;
    return status;
}

static wb_status begin_adding(wb_tally *tally, bool of_tokens, wb_job *job) {
    if (of_tokens != (tally->order > 0)) {
        return wb_fail(job, WB_BAD_INPUT, "A tally takes either tokens or counts, not both.");
    }
    TRY(begin_change(tally, job));
    return batch_allocate(&tally->waiting);
}

static inline wb_status add(wb_tally *tally, gram packed, uint32_t count, wb_job *job) {
    batch_put(&tally->waiting, packed, count);
    if (tally->waiting.count < tally->waiting.capacity) return WB_OK;
    if (job->cancel) return WB_CANCELLED;
    return batch_hand_over(&tally->waiting, tally->threads, &tally->runs, job);
}

wb_status wb_tally_add_tokens(wb_tally *tally, const int32_t *tokens, size_t count, wb_job *job) {
    TRY(wb_check_tokens(tokens, count, job));
    TRY(begin_adding(tally, true, job));
    gram window = ((gram)1 << (tally->order + 1) * GRAM_TOKEN_BITS) - 1;
    gram order_bits = gram_order_bits(tally->order), recent = tally->recent;
    for (size_t i = 0; i < count; i++) {
        recent = (recent << GRAM_TOKEN_BITS | (uint32_t)tokens[i]) & window;
        if (tally->tokens + i >= (uint64_t)tally->order)
            TRY(add(tally, recent | order_bits, 1, job));
    }
    tally->recent = recent;
    tally->tokens += count;
    return end_change(tally, WB_OK);
}

typedef struct {
    wb_tally *tally;
    wb_job *job;
} addition;

static wb_status add_record(void *user, const wb_record *record) {
    const addition *to = user;
    gram key = gram_of_key(record);
    for (uint32_t i = 0; i < record->length; i++) {
        wb_pair pair = record->pairs[i];
        TRY(add(to->tally, key | (uint32_t)pair.token, pair.count, to->job));
    }
    return WB_OK;
}

wb_status wb_tally_add_file(wb_tally *tally, const char *path, wb_job *job) {
    TRY(begin_adding(tally, false, job));
    return end_change(tally, cache_each_record(path, add_record, &(addition){tally, job}, job));
}

wb_status wb_tally_add_rows(wb_tally *tally, const int32_t *rows, size_t count, wb_job *job) {
    TRY(begin_adding(tally, false, job));
    for (size_t i = 0; i < count; i++) {
        const int32_t *row = rows + i * ROW_NUMBERS;
        wb_pair pair = {row[WB_MAX_NGRAM], (uint32_t)row[WB_MAX_NGRAM + 1]};
        wb_record record = {.length = 1, .pairs = &pair};
        memcpy(record.key, row, sizeof record.key);
        TRY(wb_check_tokens(record.key, record_order(&record), job));
        if (record_order(&record) == 0 || !pair_is_valid(pair)) {
            return wb_fail(job, WB_BAD_INPUT, "Row %zu is not an n-gram, follower and count.", i);
        }
        TRY(add_record(&(addition){tally, job}, &record));
    }
    return end_change(tally, WB_OK);
}

wb_status tally_each_record(wb_tally *tally, wb_record_fn visit, void *user, wb_job *job) {
    TRY(begin_change(tally, job));
    TRY(batch_hand_over(&tally->waiting, tally->threads, &tally->runs, job));
    TRY(end_change(tally, batch_wait(&tally->waiting, job)));
    batch_free(&tally->waiting); /* leaves its memory to whoever takes the records */
    TRY(merge_down_to(&tally->runs, tally->most_runs_merged, job));
    return merge_to_records(&tally->runs, visit, user, &tally->saturated, job);
}
