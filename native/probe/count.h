/* Makes TALLY count. The compiler reads this before anything else in an instrumented build, which
 * is a program of its own: the library that gets timed never sees it. */
#pragma once
#include <stdint.h>

typedef struct {
    uint64_t allocations, bytes_copied, probes, candidates;
} work_done;

extern work_done work;

#define TALLY(what, amount) ((void)(work.what += (amount)))
