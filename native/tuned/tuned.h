/* The drafter of `tuned`. */
#pragma once
#include "stage.h"
#include "tuned/choose.h"
#include "tuned/merge.h"
#include "tuned/take_back.h"

typedef struct {
    wb_drafter base;
    wb_limits limits;
    tail end;
    cursor at; /* the context's nodes for `end` */
    trie context, dynamic;
    shortlist listed;
    corpus statics;
    int32_t *history;
    size_t length, capacity;
} drafter;

/* Then the context nearly always answers alone. Asking for static memory would be no free hint:
 * it reads a row of the file, whose page may not even be mapped yet. */
ALWAYS_INLINE bool is_copying(const cursor *at) { return at->depth == LEVELS; }

static int drafter_draft(wb_drafter *base, int32_t *draft, int most) {
    drafter *self = (drafter *)base;
    const corpus *statics = &self->statics;
    tail end = self->end;
    cursor at = self->at;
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
        if (!is_copying(&at)) corpus_prefetch(statics, end);
        trie_follow(&self->context, &at, token);
    }
}

static wb_status drafter_append(wb_drafter *base, const int32_t *tokens, size_t count) {
    drafter *self = (drafter *)base;
    if (!heap_reserve(&self->history, &self->capacity, self->length + count, sizeof *tokens))
        return WB_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        self->end = tail_with(self->end, tokens[i]);
        if (i + 1 == count && !is_copying(&self->at)) corpus_prefetch(&self->statics, self->end);
        if (!trie_prepare(&self->context, tokens[i])) return WB_NO_MEMORY;
        trie_append(&self->context, &self->at, tokens[i], self->end.known);
        self->history[self->length++] = tokens[i];
    }
    return WB_OK;
}

static wb_status drafter_jump(wb_drafter *base, const int32_t *end, int count) {
    drafter *self = (drafter *)base;
    if (!trie_grow(&self->context, LEAST_ROOM)) return WB_NO_MEMORY;
    trie_break(&self->context);
    self->end = (tail){0};
    self->at = (cursor){0};
    for (int i = 0; i < count; i++) {
        self->end = tail_with(self->end, end[i]);
        trie_follow(&self->context, &self->at, end[i]);
    }
    return WB_OK;
}

static bool drafter_resume(wb_drafter *base, size_t kept, bool cold) {
    drafter *self = (drafter *)base;
    if (!cold || kept < LEVELS) return false;
    if ((base->broken = drafter_jump(base, self->history + kept - LEVELS, LEVELS))) return false;
    trie_take_back(&self->context, self->at, self->history + kept, self->length - kept);
    self->length = kept;
    return true;
}

static merge merge_of(drafter *self) {
    return (merge){&self->dynamic,
                   &self->listed,
                   self->limits.dynamic,
                   &self->statics,
                   self->history,
                   self->length,
                   0};
}

static wb_status drafter_merge(wb_drafter *base, wb_job *job) {
    drafter *self = (drafter *)base;
    TRY(merge_history(merge_of(self), job));
    trie_clear(&self->context, self->history, self->length);
    self->length = 0;
    self->end = (tail){0};
    self->at = (cursor){0};
    return WB_OK;
}

static wb_status drafter_add_dynamic(void *base, const wb_record *record) {
    merge into = merge_of(base);
    int n = record_order(record);
    node_id id = trie_add_record(into.dynamic, record);
    return id && relist(&into, record->key + n, n - 1, id) ? WB_OK : WB_NO_MEMORY;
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
            .destroy = drafter_destroy,
            .resume = drafter_resume},
    .name = STAGE_TEXT(STAGE),
    .static_format = "native",
    .create = drafter_create,
    .load_static = drafter_load_static,
    .load_constmap = drafter_load_constmap,
    .static_bytes = drafter_static_bytes,
    .jump = drafter_jump,
    .add_dynamic = drafter_add_dynamic,
    .each_dynamic = drafter_each_dynamic,
};
