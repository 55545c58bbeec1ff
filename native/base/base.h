/* Errors, memory and time, for all of the library. */
#pragma once
#include <stdbool.h>

#include "api/base.h"

#define NO_TOKEN (-1)

#define TRY(call)                             \
    do {                                      \
        wb_status status_ = (call);           \
        if (status_ != WB_OK) return status_; \
    } while (0)

/* Writes the cause into the job and returns the status. */
wb_status wb_fail(wb_job *job, wb_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Long loops call this at least a few times a second. */
static inline wb_status wb_progress(wb_job *job, uint64_t done, uint64_t total) {
    job->done = done;
    job->total = total;
    return job->cancel ? WB_CANCELLED : WB_OK;
}

uint64_t wb_now_ns(void);

/* All memory comes through these, so that a test can fail any one allocation. */
#ifdef WB_TESTING
void *wb_malloc(size_t bytes);
void *wb_calloc(size_t count, size_t size);
void *wb_realloc(void *block, size_t bytes);
/* Fails the nth allocation from now, counting from 1; 0 fails none. */
void wb_fail_allocation(long nth);
bool wb_allocation_failed(void);
#include <stdlib.h>
#else
#include <stdlib.h>
#define wb_malloc malloc
#define wb_calloc calloc
#define wb_realloc realloc
#endif

static inline uint32_t add_counts(uint32_t a, uint32_t b) {
    uint64_t sum = (uint64_t)a + b;
    return sum > WB_MAX_COUNT ? WB_MAX_COUNT : (uint32_t)sum;
}
