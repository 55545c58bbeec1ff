/* The check that every reader makes of the followers in a file. */
#pragma once
#include "base/base.h"

static inline bool token_is_valid(int32_t token) { return (uint32_t)token <= WB_MAX_TOKEN; }

/* Files hold counts as int32, so a negative one appears here as a very large one. */
static inline bool pair_is_valid(wb_pair pair) {
    return token_is_valid(pair.token) && pair.count - 1 < WB_MAX_COUNT;
}

/* The index of the first invalid pair, or `count` if there is none. */
static inline size_t first_invalid_pair(const wb_pair *pairs, size_t count) {
    size_t i = 0;
    while (i < count && pair_is_valid(pairs[i])) i++;
    return i;
}

/* Ends every message about a damaged cache. */
#define REBUILD_ADVICE "Build it again, or restore it from a copy."

static inline wb_status fail_on_token(wb_job *job, const char *name, uint64_t offset,
                                      int32_t token) {
    return wb_fail(job, WB_BAD_INPUT,
                   "%s is damaged or is not a cache: token id %d at byte %llu is outside 0 to "
                   "%d. " REBUILD_ADVICE,
                   name, token, (unsigned long long)offset, WB_MAX_TOKEN);
}

static inline wb_status fail_on_pair(wb_job *job, const char *name, uint64_t offset, wb_pair pair) {
    if (!token_is_valid(pair.token)) return fail_on_token(job, name, offset, pair.token);
    return wb_fail(job, WB_BAD_INPUT,
                   "%s is damaged: the follower at byte %llu has a count of %d, and counts must "
                   "be positive. " REBUILD_ADVICE,
                   name, (unsigned long long)offset, (int32_t)pair.count);
}
