/* Our drafter inside a server: any number of slots, at costs that it learns by timing the steps.
 *
 * In each step the server calls begin_step; draft for each slot; go_on for each token that a draft
 * model or head (the "rival") then drafts; drafted for each slot; and passed after each pass. */
#pragma once
#include "api/adaptive.h"

#define WB_SERVING_LONGEST 64
#define WB_SERVING_LONGEST_RIVAL 16

typedef struct wb_serving wb_serving;

typedef struct {
    int slots;
    int largest_pass; /* in tokens, for all slots together */
    int replays;      /* as in wb_adaptive_settings */
    int snapshots;
    int rival; /* the longest draft of a draft model or head, or 0 if there is none */
} wb_serving_setup;

/* All of a slot's tokens, up to the one that the model has just chosen. */
typedef struct {
    int slot;
    const int32_t *tokens;
    size_t count;
} wb_slot_text;

typedef struct {
    int length;
    int32_t draft[WB_SERVING_LONGEST];
    int theirs; /* if we draft nothing, another drafter may draft this many */
} wb_plan;

/* The slots share what `first`, a new adaptive drafter, knows. They keep to its curve if
 * `keep_curve` is set. On success it and its `primer`, which may be NULL, are ours to free. */
wb_status wb_serving_new(const wb_serving_setup *setup, wb_drafter *first,
                         wb_adaptive_primer *primer, int keep_curve, wb_serving **out, wb_job *job);
void wb_serving_free(wb_serving *serving);
size_t wb_serving_bytes(const wb_serving *serving);

/* `slots` will draft, and they hold `depth` tokens in all. */
void wb_serving_begin_step(wb_serving *serving, int slots, size_t depth, double now_ms);
/* Always fills in the plan. A failure is reported once, and ends our drafts for that request. */
wb_status wb_serving_draft(wb_serving *serving, const wb_slot_text *text, int room, wb_plan *plan,
                           wb_job *job);
/* Hears how sure the rival is of its latest token, and says whether it should draft another. */
int wb_serving_go_on(wb_serving *serving, int slot, float confidence);
/* Hears the slot's draft, whoever made it, and says how much of it to verify. */
int wb_serving_drafted(wb_serving *serving, int slot, const int32_t *draft, int length,
                       double now_ms);
void wb_serving_passed(wb_serving *serving, int tokens);
/* The slot's request has ended, in whatever way. If that was `at_end_token`, the text may hold that
 * token earlier too, with the rest of an accepted draft after it. */
void wb_serving_end(wb_serving *serving, const wb_slot_text *text, int at_end_token);
