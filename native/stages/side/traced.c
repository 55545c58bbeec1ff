/* The drafting loop of the published stages, writing down everything that it weighs. */
#define STAGE traced

// clang-format off
#include "parts/followers_sorted.h"
#include "parts/outer_dense.h"
#include "parts/access_borrow.h"
#include "parts/static_fuse.h"
#include "parts/precheck_none.h"
#include "cache.h"
// clang-format on

typedef struct {
    wb_trace_row *rows;
    size_t capacity, count;
    int32_t position;
} trace_log;

static _Thread_local trace_log *log_in_use;

static void note(trace_log *log, wb_trace_row row) {
    if (log->count < log->capacity) log->rows[log->count] = row;
    log->count++;
}

static void note_attempt(int cache, int n, const followers *list, const followers *weights,
                         wb_limit limit, candidate best, uint64_t total) {
    trace_log *log = log_in_use;
    if (!log) return;
    wb_trace_row row = {.position = log->position, .cache = cache, .n = n, .token = NO_TOKEN};
    if (!list || !list->size) {
        note(log, row);
        return;
    }
    row.total = total;
    row.enough_total = enough_total(limit, total);
    EACH_FOLLOWER (pair, list) {
        const wb_pair *weighed = weights ? followers_find(weights, pair->token) : NULL;
        row.token = pair->token;
        row.count = pair->count;
        row.static_count = weighed ? weighed->count : 0;
        row.weight = weight_of(row.static_count);
        row.is_best = pair->token == best.token;
        row.enough_share = enough_share(limit, pair->count, total);
        note(log, row);
    }
    if (passes(limit, best.count, total)) log->position++;
}

#define TRACE note_attempt
#include "draft.h"

wb_status wb_trace(wb_drafter *base, const wb_limits *limits, const int32_t *history, size_t length,
                   int most, wb_trace_row *trace, size_t capacity, size_t *rows, wb_job *job) {
    if (base->ops != &stage_traced.ops)
        return wb_fail(job, WB_BAD_INPUT, "only the stage \"traced\" keeps a trace");
    drafter *self = (drafter *)base;
    self->limits = *limits;
    forget_history(self);
    base->appended = 0;
    TRY(wb_drafter_append(base, history, length, job));

    trace_log log = {.rows = trace, .capacity = capacity};
    int32_t draft[WB_MAX_DRAFT];
    int drafted;
    log_in_use = &log;
    wb_status status = wb_drafter_draft(base, draft, most, &drafted, job);
    log_in_use = NULL;
    *rows = log.count;
    return status;
}
