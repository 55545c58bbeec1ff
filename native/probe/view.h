/* A view includes a stage's own file, and so can describe its real structures. */
#pragma once
#include "probe/program.h"

typedef struct {
    int32_t tokens[2]; /* the 2-gram */
    int32_t follower;  /* to be found among its followers */
} question;

/* Prints the members of a JSON object: "context", and "static" if there is such a cache. */
typedef void (*view_fn)(const wb_drafter *drafter, question asked);

/* Neighbours shown on each side of a place that a lookup reads. */
enum { MARGIN = 6 };

#define EACH_NEAR(at, first, last, size)                                                 \
    for (int64_t at = (int64_t)(first) > MARGIN ? (int64_t)(first) - MARGIN : 0, n_ = 0; \
         at <= (int64_t)(last) + MARGIN && at < (int64_t)(size); at++, n_++)
/* Within EACH_NEAR, what goes before an item of a JSON list. */
#define COMMA (n_ ? ", " : "")
