/* Which follower gets drafted. Every stage decides with these few lines. */
#pragma once
#include "api/stages.h"
#include "base/base.h"

/* Two 31-bit counts times 100 need 69 bits. llama.cpp uses 32, which can wrap. */
__extension__ typedef unsigned __int128 score_t;

/* A follower that the static cache also knows outweighs almost any that it does not. */
static inline uint64_t weight_of(uint32_t static_count) {
    return static_count ? (uint64_t)100 * static_count : 1;
}

typedef struct {
    score_t score;
    int32_t token;
    uint32_t count;
} candidate;

#define NO_CANDIDATE ((candidate){.token = NO_TOKEN})

/* Ties go to the lowest token, so the order in which followers are stored cannot matter. */
static inline void consider(candidate *best, wb_pair follower, uint64_t weight) {
    score_t score = (score_t)follower.count * weight;
    if (score > best->score || (score == best->score && follower.token < best->token))
        *best = (candidate){score, follower.token, follower.count};
}

static inline bool enough_total(wb_limit limit, uint64_t total) { return total >= limit.min_total; }

static inline bool enough_share(wb_limit limit, uint32_t count, uint64_t total) {
    return (uint64_t)100 * count >= limit.percent * total;
}

static inline bool passes(wb_limit limit, uint32_t count, uint64_t total) {
    /* One branch for the caller to mispredict, where && would make two. */
    return (int)enough_total(limit, total) & (int)enough_share(limit, count, total);
}
