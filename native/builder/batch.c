#include "builder/batch.h"

#define DIGIT_BITS 11
#define DIGITS (1u << DIGIT_BITS)
/* Fewer entries than this are sorted sooner than a thread starts. */
#define SMALLEST_SLICE 4096

/* Inlined so that each width of entry gets a loop of its own, with `words` a constant. */
#define FOR_EACH_WIDTH static inline __attribute__((always_inline))

typedef struct slice {
    uint64_t *entries, *scratch;
    size_t count;
    int words;
    run_store *store;
    pthread_t thread;
    bool on_thread;
    wb_status status;
    wb_job job; /* its own, so that two failures do not write one message */
} slice;

FOR_EACH_WIDTH void sort_by_digit(slice *part, int word, int shift, int words) {
    const uint64_t *from = part->entries, *end = from + part->count * words;
    uint64_t *to = part->scratch;
    uint32_t next[DIGITS] = {0};
    for (const uint64_t *entry = from; entry < end; entry += words) {
        next[entry[word] >> shift & (DIGITS - 1)]++;
    }
    for (uint32_t digit = 0, start = 0; digit < DIGITS; digit++) {
        uint32_t size = next[digit];
        next[digit] = start;
        start += size;
    }
    for (const uint64_t *entry = from; entry < end; entry += words) {
        size_t place = next[entry[word] >> shift & (DIGITS - 1)]++;
        memcpy(to + place * words, entry, words * sizeof *entry);
    }
    part->scratch = part->entries;
    part->entries = to;
}

/* A radix sort from the lowest digit up, skipping the bits in which no two entries differ. */
FOR_EACH_WIDTH void sort(slice *part, int words) {
    for (int word = 0; word < (words == NARROW_WORDS ? 1 : 2); word++) {
        uint64_t differing = 0;
        for (size_t i = 0; i < part->count; i++) {
            differing |= part->entries[i * words + word] ^ part->entries[word];
        }
        while (differing) {
            int shift = __builtin_ctzll(differing);
            sort_by_digit(part, word, shift, words);
            differing &= ~((uint64_t)(DIGITS - 1) << shift);
        }
    }
}

FOR_EACH_WIDTH gram gram_at(const slice *part, size_t i, int words) {
    const uint64_t *entry = part->entries + i * words;
    return words == NARROW_WORDS ? entry[0] : (gram)entry[1] << 64 | entry[0];
}

FOR_EACH_WIDTH wb_status sort_and_write(slice *part, run_writer *writer, int words) {
    sort(part, words);
    for (size_t i = 0; i < part->count;) {
        gram packed = gram_at(part, i, words);
        uint64_t count = 0;
        for (; i < part->count && gram_at(part, i, words) == packed; i++) {
            count += words == NARROW_WORDS ? 1 : part->entries[i * words + 2];
        }
        TRY(run_write(writer, packed, count));
    }
    return WB_OK;
}

static void *slice_to_run(void *argument) {
    slice *part = argument;
    run_writer writer;
    run_begin(&writer, part->store, &part->job);
    wb_status status = part->words == NARROW_WORDS ? sort_and_write(part, &writer, NARROW_WORDS)
                                                   : sort_and_write(part, &writer, WIDE_WORDS);
    part->status = run_end(&writer, status);
    return NULL;
}

wb_status batch_wait(batch *waiting, wb_job *job) {
    wb_status status = WB_OK;
    for (size_t i = 0; i < waiting->slice_count; i++) {
        slice *part = &waiting->slices[i];
        if (part->on_thread) pthread_join(part->thread, NULL);
        if (part->status != WB_OK) status = wb_fail(job, part->status, "%s", part->job.error);
    }
    free(waiting->slices);
    waiting->slices = NULL;
    waiting->slice_count = 0;
    return status;
}

wb_status batch_hand_over(batch *waiting, int threads, run_store *store, wb_job *job) {
    TRY(batch_wait(waiting, job));
    if (waiting->count == 0) return WB_OK;
    size_t count = waiting->count / SMALLEST_SLICE + 1;
    if (count > (size_t)threads) count = (size_t)threads;
    waiting->slices = wb_calloc(count, sizeof *waiting->slices);
    if (!waiting->slices) return WB_NO_MEMORY;
    waiting->slice_count = count;

    uint64_t *full = waiting->entries;
    for (size_t i = 0; i < count; i++) {
        size_t start = waiting->count * i / count, end = waiting->count * (i + 1) / count;
        slice *part = &waiting->slices[i];
        *part = (slice){.entries = full + start * waiting->words,
                        .scratch = waiting->scratch + start * waiting->words,
                        .count = end - start,
                        .words = waiting->words,
                        .store = store};
        part->on_thread = pthread_create(&part->thread, NULL, slice_to_run, part) == 0;
        if (!part->on_thread) slice_to_run(part);
    }
    waiting->entries = waiting->sorting;
    waiting->sorting = full;
    waiting->count = 0;
    return WB_OK;
}

wb_status batch_allocate(batch *waiting) {
    if (waiting->entries) return WB_OK;
    size_t bytes = waiting->capacity * waiting->words * sizeof(uint64_t);
    waiting->entries = wb_malloc(bytes);
    waiting->sorting = wb_malloc(bytes);
    waiting->scratch = wb_malloc(bytes);
    if (waiting->entries && waiting->sorting && waiting->scratch) return WB_OK;
    batch_free(waiting);
    return WB_NO_MEMORY;
}

void batch_free(batch *waiting) {
    batch_wait(waiting, &(wb_job){0});
    free(waiting->entries);
    free(waiting->sorting);
    free(waiting->scratch);
    waiting->entries = waiting->sorting = waiting->scratch = NULL;
}
