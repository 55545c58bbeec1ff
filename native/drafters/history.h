/* What the drafters in this folder share: the tokens so far, and the reason for the last draft. */
#pragma once
#include <string.h>

#include "api/drafters.h"
#include "base/drafter.h"

enum {
    MAX_KEY = 1024, /* llama-server's limit on n */
    /* Room kept past the history, where a drafter may lay out guesses as if they had happened. */
    SPARE_TOKENS = WB_MAX_DRAFT + 1,
};

typedef struct {
    wb_drafter base;
    int32_t *tokens;
    long length, capacity;
    bool begun; /* this request has drafted, so what is appended now is output */
    const char *reason;
} history;

/* A zeroed drafter of `bytes` bytes that begins with a history, or NULL. */
void *history_new(size_t bytes, const wb_drafter_ops *ops);
wb_status history_check(const char *setting, int value, int least, int most, wb_job *job);

/* Each of these can serve as an operation, or be called by one that does more. */
wb_status history_append(wb_drafter *self, const int32_t *tokens, size_t count);
wb_status history_merge(wb_drafter *self, wb_job *job);
size_t history_bytes(const wb_drafter *self);
void history_destroy(wb_drafter *self);

/* Begins another request with the first `kept` tokens of this one. */
static inline void history_keep(history *past, size_t kept) {
    past->length = (long)kept;
    past->begun = false;
}

static inline long smaller(long a, long b) { return a < b ? a : b; }
static inline long larger(long a, long b) { return a > b ? a : b; }

/* Whether the n tokens at `position` equal the last n of the history. */
static inline bool key_is_at(const history *past, long position, int n) {
    const int32_t *key = past->tokens + past->length - n;
    return past->tokens[position] == key[0] &&
           !memcmp(past->tokens + position, key, n * sizeof *key);
}

static inline int no_draft(history *past, const char *reason) {
    past->reason = reason;
    return 0;
}

/* Drafts `count` tokens from `position`, or as many of them as the caller has room for. */
static inline int copy_draft(history *past, long position, long count, int32_t *draft, int most,
                             const char *reason) {
    past->reason = count > most ? "the draft reached the longest allowed" : reason;
    count = smaller(count, most);
    if (count > 0) memcpy(draft, past->tokens + position, count * sizeof *draft);
    return (int)count;
}
