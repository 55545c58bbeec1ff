#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

wb_status wb_fail(wb_job *job, wb_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(job->error, sizeof job->error, format, arguments);
    va_end(arguments);
    return status;
}

uint64_t wb_now_ns(void) {
#ifdef __APPLE__
    /* CLOCK_MONOTONIC is rounded to microseconds there. */
    return clock_gettime_nsec_np(CLOCK_UPTIME_RAW);
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
#endif
}

#ifdef WB_TESTING
#include <stdatomic.h>

static atomic_long countdown;
static atomic_bool failed;

void wb_fail_allocation(long nth) {
    countdown = nth;
    failed = false;
}

bool wb_allocation_failed(void) { return failed; }

static bool fails_now(void) {
    if (countdown <= 0 || atomic_fetch_sub(&countdown, 1) != 1) return false;
    failed = true;
    return true;
}

void *wb_malloc(size_t bytes) { return fails_now() ? NULL : malloc(bytes); }
void *wb_calloc(size_t count, size_t size) { return fails_now() ? NULL : calloc(count, size); }
void *wb_realloc(void *block, size_t bytes) { return fails_now() ? NULL : realloc(block, bytes); }
#endif
