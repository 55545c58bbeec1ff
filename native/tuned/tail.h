/* The last four tokens, held in registers. */
#pragma once
#include "base/base.h"
#include "tuned/ideas.h"

enum { TAIL_BITS = 21 };

typedef struct {
    uint64_t three; /* the newest in the low bits */
    int32_t fourth;
    int known; /* how many of the four there are yet */
} tail;

ALWAYS_INLINE tail tail_with(tail old, int32_t token) {
    return (tail){(old.three << (TAIL_BITS + 1) >> 1) | (uint64_t)token,
                  (int32_t)(old.three >> 2 * TAIL_BITS), old.known + (old.known < WB_MAX_NGRAM)};
}

ALWAYS_INLINE int32_t last_of(tail end) { return (int32_t)(end.three & WB_MAX_TOKEN); }

ALWAYS_INLINE int32_t before_last_of(tail end) {
    return (int32_t)(end.three >> TAIL_BITS & WB_MAX_TOKEN);
}
