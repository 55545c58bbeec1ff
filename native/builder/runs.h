/* Sorted runs of (gram, count), kept in memory while there is room and on disk after that.
 *
 * Neighbours in a run differ little and most counts are small, so an entry is about four bytes:
 *
 *     | count : 4 bits | n : 4 bits | n bytes of the step from the last gram |
 *
 * A count above 15 is written as 0, and follows in eight bytes. A run is a chain of blocks, and no
 * entry lies across two. */
#pragma once
#include <pthread.h>

#include "builder/gram.h"
#include "formats/file.h"

#define RUN_BLOCK_BYTES 32768
/* Entries are moved as whole words, which may reach this far past their start. */
#define RUN_ENTRY_REACH 32
#define RUN_SMALL_COUNT 15

typedef struct run_block {
    struct run_block *next;
    uint64_t offset; /* in the spill file */
    uint32_t size;
    bool spilled;
    uint8_t bytes[]; /* unless spilled */
} run_block;

typedef struct run {
    struct run *next;
    run_block *blocks;
    uint64_t entries;
} run;

/* A queue of runs. Several threads may write runs to it at once. */
typedef struct {
    pthread_mutex_t lock;
    run *oldest, *newest;
    size_t count;
    uint64_t room; /* bytes that may yet be kept in memory */
    input_file spill;
    char *spill_folder;
} run_store;

wb_status run_store_open(run_store *store, uint64_t room, const char *spill_folder);
/* Safe after a failed open. */
void run_store_close(run_store *store);
void run_store_drop_oldest(run_store *store);

typedef struct {
    run_store *store;
    run_block *first, **link;
    uint64_t entries;
    gram last;
    size_t size;
    wb_job *job;
    uint8_t bytes[RUN_BLOCK_BYTES];
} run_writer;

void run_begin(run_writer *writer, run_store *store, wb_job *job);
wb_status run_flush_block(run_writer *writer);
/* Adds the run to the store if `status`, that of the writing, is WB_OK; otherwise frees it. */
wb_status run_end(run_writer *writer, wb_status status);

/* Grams must rise strictly, and counts be positive. */
static inline wb_status run_write(run_writer *writer, gram packed, uint64_t count) {
    if (writer->size > RUN_BLOCK_BYTES - 2 * RUN_ENTRY_REACH) TRY(run_flush_block(writer));
    gram step = packed - writer->last;
    uint64_t high = (uint64_t)(step >> 64);
    unsigned bits = high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)step | 1);
    unsigned step_bytes = (bits + 7) / 8;
    uint8_t *entry = writer->bytes + writer->size;
    entry[0] = (uint8_t)((count > RUN_SMALL_COUNT ? 0 : count << 4) | step_bytes);
    memcpy(entry + 1, &step, sizeof step);
    memcpy(entry + 1 + step_bytes, &count, sizeof count);
    writer->size += 1 + step_bytes + (count > RUN_SMALL_COUNT ? sizeof count : 0);
    writer->last = packed;
    writer->entries++;
    return WB_OK;
}

typedef struct {
    gram packed;
    uint64_t count;
    const uint8_t *at, *end;
    const run_block *next_block;
    uint8_t *buffer; /* for spilled blocks; the caller frees it */
} run_reader;

wb_status run_load_block(run_reader *reader, const run_store *store, wb_job *job);

static inline bool run_finished(const run_reader *reader) {
    return reader->at == reader->end && !reader->next_block;
}

/* Moves `packed` and `count` to the next entry of a run that is not finished. */
static inline wb_status run_read(run_reader *reader, const run_store *store, wb_job *job) {
    if (reader->at == reader->end) TRY(run_load_block(reader, store, job));
    unsigned step_bytes = reader->at[0] & 15;
    gram step;
    memcpy(&step, reader->at + 1, sizeof step);
    reader->packed += step & (((gram)1 << 8 * step_bytes) - 1);
    reader->count = reader->at[0] >> 4;
    reader->at += 1 + step_bytes;
    if (reader->count == 0) {
        memcpy(&reader->count, reader->at, sizeof reader->count);
        reader->at += sizeof reader->count;
    }
    return WB_OK;
}
