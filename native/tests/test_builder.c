/* The tally against a plain count, with every allocation failed in turn. */
#include "builder/tally.h"
#include "tests/check.h"

enum { TOKENS = 40000, ROOMY = 1 << 26 };

static int32_t text[TOKENS];
static wb_job job;

/* The plain count: every position of the text, sorted by the tokens that start there. */
typedef struct {
    const int32_t *windows[TOKENS];
    size_t count, next;
    int order;
} reference;

static reference expected;

static int by_tokens(const void *a, const void *b) {
    const int32_t *left = *(const int32_t *const *)a, *right = *(const int32_t *const *)b;
    for (int i = 0; i <= expected.order; i++) {
        if (left[i] != right[i]) return left[i] < right[i] ? -1 : 1;
    }
    return 0;
}

static void count_plainly(int order, size_t tokens) {
    expected.order = order;
    expected.count = tokens - order;
    for (size_t i = 0; i < expected.count; i++) expected.windows[i] = text + i;
    qsort(expected.windows, expected.count, sizeof *expected.windows, by_tokens);
}

static wb_status compare_record(void *user, const wb_record *record) {
    reference *plain = user;
    size_t key_bytes = plain->order * sizeof(int32_t);
    CHECK(record_order(record) == plain->order);
    CHECK(plain->next == 0 || memcmp(plain->windows[plain->next - 1], record->key, key_bytes));
    for (uint32_t i = 0; i < record->length; i++) {
        CHECK(i == 0 || record->pairs[i - 1].token < record->pairs[i].token);
        for (uint32_t seen = 0; seen < record->pairs[i].count; seen++) {
            CHECK(plain->next < plain->count);
            const int32_t *window = plain->windows[plain->next++];
            CHECK(memcmp(window, record->key, key_bytes) == 0);
            CHECK(window[plain->order] == record->pairs[i].token);
        }
    }
    return WB_OK;
}

typedef struct {
    uint64_t memory;
    int threads;
    uint64_t spilled;
} trial;

static wb_status count_and_compare(void *user) {
    trial *settings = user;
    wb_tally *tally;
    TRY(wb_tally_new(expected.order, settings->memory, settings->threads, ".", &tally, &job));
    wb_status status = WB_OK;
    size_t tokens = expected.count + expected.order;
    for (size_t at = 0, step = 1; status == WB_OK && at < tokens; at += step, step *= 2) {
        status =
            wb_tally_add_tokens(tally, text + at, step < tokens - at ? step : tokens - at, &job);
    }
    expected.next = 0;
    if (status == WB_OK) status = tally_each_record(tally, compare_record, &expected, &job);
    CHECK(status != WB_OK || expected.next == expected.count);
    settings->spilled = wb_tally_spilled_bytes(tally);
    wb_tally_free(tally);
    return status;
}

static void test_counts_match_for_any_budget(void) {
    for (int order = 1; order <= WB_MAX_NGRAM; order++) {
        count_plainly(order, TOKENS);
        trial roomy = {ROOMY, 5, 0}, tight = {WB_TALLY_LEAST_BYTES, 2, 0};
        CHECK_OK(count_and_compare(&roomy));
        CHECK_OK(count_and_compare(&tight));
        CHECK(roomy.spilled == 0 && tight.spilled > 0);
    }
}

static void test_failed_allocations(void) {
    count_plainly(2, TOKENS / 3);
    trial tight = {WB_TALLY_LEAST_BYTES, 2, 0};
    sweep_allocations(count_and_compare, &tight);
    CHECK(tight.spilled > 0);
}

static wb_status keep_first_count(void *count, const wb_record *record) {
    *(uint32_t *)count = record->pairs[0].count;
    return WB_OK;
}

static void test_counts_saturate(void) {
    const int32_t row[] = {1, 2, -1, -1, 3, WB_MAX_COUNT};
    wb_tally *tally;
    CHECK_OK(wb_tally_new(0, ROOMY, 1, ".", &tally, &job));
    for (int times = 1; times <= 3; times++) {
        uint32_t count = 0;
        CHECK_OK(wb_tally_add_rows(tally, row, 1, &job));
        CHECK_OK(tally_each_record(tally, keep_first_count, &count, &job));
        CHECK(count == WB_MAX_COUNT && wb_tally_saturated(tally) == (times > 1));
    }
    wb_tally_free(tally);
}

static void test_an_unfinished_count_is_never_read(void) {
    wb_tally *tally;
    CHECK_OK(wb_tally_new(2, WB_TALLY_LEAST_BYTES, 1, ".", &tally, &job));
    CHECK(wb_tally_add_tokens(tally, text, TOKENS, &(wb_job){.cancel = 1}) == WB_CANCELLED);
    CHECK(tally_each_record(tally, compare_record, &expected, &job) == WB_BAD_INPUT);
    wb_tally_free(tally);

    CHECK_OK(wb_tally_new(2, WB_TALLY_LEAST_BYTES, 2, "absent", &tally, &job));
    CHECK(wb_tally_add_tokens(tally, text, TOKENS, &job) == WB_IO_ERROR);
    CHECK(strstr(job.error, "absent"));
    CHECK(tally_each_record(tally, compare_record, &expected, &job) == WB_BAD_INPUT);
    wb_tally_free(tally);
}

int main(void) {
    /* Stretches of three tokens make large counts, and the rest uses every bit of an id. */
    uint64_t seed = 1;
    for (size_t i = 0; i < TOKENS; i++) {
        text[i] = i / 100 % 4 ? (int32_t)random_below(&seed, WB_MAX_TOKEN + 1)
                              : (int32_t[]){0, 1, WB_MAX_TOKEN}[random_below(&seed, 3)];
    }
    test_counts_match_for_any_budget();
    test_failed_allocations();
    test_counts_saturate();
    test_an_unfinished_count_is_never_read();
    return 0;
}
