/* llama.cpp's n-gram drafter, built seven ways that all give the same drafts. */
#pragma once
#include "api/drafter.h"

/* A follower is drafted if its n-gram was seen this often, and it has this share of that. */
typedef struct {
    uint32_t min_total, percent;
} wb_limit;

typedef struct {
    wb_limit context[4], dynamic[4]; /* for n = 1 to 4 */
    wb_limit corpus;                 /* for the static cache */
} wb_limits;

/* The format of static cache that a stage reads, or NULL if there is no such stage. */
const char *wb_stage_format(const char *stage);
/* `static_path` may be NULL. `format` is that file's: the stage's own or, for tuned, constmap. */
wb_status wb_stage_open(const char *stage, const wb_limits *limits, const char *static_path,
                        const char *format, wb_drafter **drafter, wb_job *job);

/* These take only drafters that wb_stage_open made. */
wb_status wb_stage_load_dynamic(wb_drafter *drafter, const char *path, wb_job *job);
/* Also says how many of the counts stand at WB_MAX_COUNT. */
wb_status wb_stage_save_dynamic(wb_drafter *drafter, const char *path, uint64_t *saturated,
                                wb_job *job);
size_t wb_stage_static_bytes(const wb_drafter *drafter);

typedef struct {
    uint64_t tokens, steps, drafted, accepted;
    uint64_t draft_ns; /* drafting and context updates */
    uint64_t merge_ns;
} wb_replay_totals;

/* Plays a text as if a model had written it, the way llama-lookup-stats does. */
wb_status wb_replay(wb_drafter *drafter, const int32_t *tokens, size_t count, size_t ctx, int most,
                    wb_replay_totals *totals, wb_job *job);

/* One line of a trace: a follower that was scored, or, with token -1, an n-gram with none. */
typedef struct {
    int32_t position; /* in the draft */
    int32_t cache;    /* 0 context, 1 dynamic, 2 static */
    int32_t n, token;
    uint32_t count, static_count;
    uint64_t weight, total;
    int32_t is_best, enough_total, enough_share;
    int32_t padding;
} wb_trace_row;

/* Drafts after `history` alone, on a drafter of the stage "traced". Counts every row in `rows`,
 * and writes those that fit. */
wb_status wb_trace(wb_drafter *drafter, const wb_limits *limits, const int32_t *history,
                   size_t length, int most, wb_trace_row *trace, size_t capacity, size_t *rows,
                   wb_job *job);

/* Nanoseconds for one load that depends on the last, in a working set of this size. */
wb_status wb_memory_latency(size_t bytes, double *nanoseconds, wb_job *job);
