/* Probes of the machine itself: how fast memory is read, and what the page cache holds. */
#pragma once
#include "api/base.h"

#define WB_MAX_READERS 1024

/* A block of memory whose word i holds i, with every page really there. */
typedef struct wb_buffer wb_buffer;
wb_status wb_buffer_new(uint64_t bytes, wb_buffer **out, wb_job *job);
void wb_buffer_free(wb_buffer *buffer);

typedef struct {
    uint64_t bytes, ns;
    uint64_t sum; /* of every word read: it shows that the compiler skipped none */
} wb_reading;

/* Reads the first `bytes` of the buffer `passes` times, shared out among `threads`. */
wb_status wb_buffer_read(const wb_buffer *buffer, uint64_t bytes, int threads, int passes,
                         wb_reading *reading, wb_job *job);

/* Asks the system to drop this one file from its page cache. That needs no privilege, and
 * changes nothing on disk. Pages that a process has mapped may stay, so check afterwards. */
wb_status wb_file_evict(const char *path, wb_job *job);
/* The share of the file's pages that are in memory, from 0 to 1. */
wb_status wb_file_resident(const char *path, double *share, wb_job *job);
