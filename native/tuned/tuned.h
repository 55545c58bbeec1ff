/* The drafter of `tuned`. */
#pragma once
#include "stage.h"
#include "tuned/choose.h"
#include "tuned/trie_upkeep.h"

typedef struct {
    wb_drafter base;
    wb_limits limits;
    tail end;
    trie context, dynamic;
    shortlist listed;
    corpus statics;
    int32_t *history;
    size_t length, capacity;
} drafter;

static int drafter_draft(wb_drafter *base, int32_t *draft, int most) {
    drafter *self = (drafter *)base;
    const corpus *statics = &self->statics;
    tail end = self->end;
    cursor at = self->context.end;
    if (end.known < 2 || !most) return 0;
    for (int length = 0;;) {
        int32_t token = context_answer(&self->context, &at, self->limits.context, statics, end);
        if (token == NO_TOKEN)
            token =
                dynamic_answer(&self->dynamic, &self->listed, self->limits.dynamic, statics, end);
        if (token == NO_TOKEN) token = corpus_answer(statics, end);
        if (token == NO_TOKEN) return length;
        draft[length++] = token;
        if (length == most) return length;
        end = tail_with(end, token);
        corpus_prefetch(statics, end);
        trie_follow(&self->context, &at, token);
    }
}

static wb_status drafter_append(wb_drafter *base, const int32_t *tokens, size_t count) {
    drafter *self = (drafter *)base;
    if (!heap_reserve(&self->history, &self->capacity, self->length + count, sizeof *tokens))
        return WB_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        self->end = tail_with(self->end, tokens[i]);
        corpus_prefetch(&self->statics, self->end);
        if (!trie_prepare(&self->context, tokens[i])) return WB_NO_MEMORY;
        trie_append(&self->context, tokens[i]);
        self->history[self->length++] = tokens[i];
    }
    return WB_OK;
}

/* Brings the shortlist up to date for the n-gram of one dynamic node. */
ALWAYS_INLINE bool relist(drafter *self, tail end, int level, node_id id) {
    verdict value = judge(&self->dynamic, id, self->limits.dynamic[level], &self->statics);
    return shortlist_set(&self->listed, key_of(end, level + 1), value);
}

/* Reading the history into the dynamic trie adds the same counts that the context holds. */
static wb_status drafter_merge(wb_drafter *base, wb_job *job) {
    drafter *self = (drafter *)base;
    trie *dynamic = &self->dynamic;
    bool once_can_pass = false;
    for (int level = 0; level < LEVELS; level++)
        once_can_pass |= enough_total(self->limits.dynamic[level], 1);

    if (self->length && !trie_break(dynamic)) return WB_NO_MEMORY;
    tail end = {0};
    for (size_t i = 0; i < self->length; i++) {
        if (job->cancel) return WB_CANCELLED;
        if (!trie_prepare(dynamic, self->history[i])) return WB_NO_MEMORY;
        cursor before = dynamic->end;
        node_id fresh = dynamic->newest;
        trie_append(dynamic, self->history[i]);
        for (int level = 0; level < (once_can_pass ? end.known : before.depth); level++)
            if (!relist(self, end, level, level < before.depth ? before.at[level] : fresh + level))
                return WB_NO_MEMORY;
        end = tail_with(end, self->history[i]);
    }
    trie_clear(&self->context, self->history, self->length);
    self->length = 0;
    self->end = (tail){0};
    return WB_OK;
}

static wb_status drafter_add_dynamic(void *base, const wb_record *record) {
    drafter *self = base;
    tail key = {0};
    for (int i = 0; i < record_order(record); i++) key = tail_with(key, record->key[i]);
    node_id id = trie_add_record(&self->dynamic, record);
    return id && relist(self, key, key.known - 1, id) ? WB_OK : WB_NO_MEMORY;
}

static wb_status drafter_each_dynamic(const wb_drafter *base, wb_record_fn visit, void *user,
                                      wb_job *job) {
    return trie_each_record(&((const drafter *)base)->dynamic, visit, user, job);
}

static wb_status drafter_load_static(wb_drafter *base, const char *path, wb_job *job) {
    return corpus_open(&((drafter *)base)->statics, path, job);
}

static wb_status drafter_load_constmap(wb_drafter *base, const char *path, wb_job *job) {
    return corpus_open_constmap(&((drafter *)base)->statics, path, job);
}

static size_t drafter_static_bytes(const wb_drafter *base) {
    return corpus_bytes(&((const drafter *)base)->statics);
}

static size_t drafter_bytes(const wb_drafter *base) {
    const drafter *self = (const drafter *)base;
    return trie_bytes(&self->context) + trie_bytes(&self->dynamic) + heap_bytes(self->history) +
           shortlist_bytes(&self->listed) + corpus_bytes(&self->statics);
}

static void drafter_destroy(wb_drafter *base) {
    drafter *self = (drafter *)base;
    trie_free(&self->context);
    trie_free(&self->dynamic);
    shortlist_free(&self->listed);
    corpus_close(&self->statics);
    free(self->history);
    free(self);
}

static wb_drafter *drafter_create(const wb_limits *limits) {
    drafter *self = heap_zeroed(1, sizeof *self);
    if (!self) return NULL;
    self->limits = *limits;
    self->statics.limit = limits->corpus;
    if (shortlist_grow(&self->listed)) return &self->base;
    free(self);
    return NULL;
}

const wb_stage STAGE_TABLE(STAGE) = {
    .ops = {.append = drafter_append,
            .draft = drafter_draft,
            .merge = drafter_merge,
            .bytes = drafter_bytes,
            .destroy = drafter_destroy},
    .name = STAGE_TEXT(STAGE),
    .static_format = "native",
    .create = drafter_create,
    .load_static = drafter_load_static,
    .load_constmap = drafter_load_constmap,
    .static_bytes = drafter_static_bytes,
    .add_dynamic = drafter_add_dynamic,
    .each_dynamic = drafter_each_dynamic,
};
