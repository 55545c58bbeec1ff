/* Counting n-grams, and checking, reading and writing cache files of every format. */
#pragma once
#include "api/base.h"

typedef enum { WB_FORMAT_LLAMA, WB_FORMAT_CONSTMAP, WB_FORMAT_NATIVE } wb_format;

typedef struct {
    wb_format format;
    uint64_t ngrams, pairs; /* as they lie in the file, so a repeated one counts twice */
    uint64_t not_bigrams;   /* n-grams that only a dynamic cache has */
    int32_t max_token;      /* -1 if there are none */
    int sorted;             /* keys and followers rise strictly, so nothing is repeated */
    uint8_t fingerprint[32];
} wb_cache_summary;

/* Recognises a file by its content and checks it; of a native file, unless `thorough`, only the
 * header. */
wb_status wb_cache_describe(const char *path, int thorough, wb_cache_summary *summary, wb_job *job);
/* Adds a 2-gram's followers to `counts`, which has a place for every id up to WB_MAX_TOKEN. */
wb_status wb_cache_followers(const char *path, int32_t first, int32_t second, uint32_t *counts,
                             wb_job *job);

/* Adds up counts that arrive in any order, within a memory budget. */
typedef struct wb_tally wb_tally;

#define WB_TALLY_LEAST_BYTES 262144
#define WB_TALLY_MAX_THREADS 256

/* `order` is the n of the n-grams to count in tokens, or 0 for a tally of ready-made counts. What
 * outgrows `memory` goes to a nameless file in `spill_folder`. */
wb_status wb_tally_new(int order, uint64_t memory, int threads, const char *spill_folder,
                       wb_tally **tally, wb_job *job);
void wb_tally_free(wb_tally *tally);
/* Continues the one unbroken stream of tokens. */
wb_status wb_tally_add_tokens(wb_tally *tally, const int32_t *tokens, size_t count, wb_job *job);
wb_status wb_tally_add_file(wb_tally *tally, const char *path, wb_job *job);
/* A row is six numbers: a key of four tokens padded with -1, a follower and its count. */
wb_status wb_tally_add_rows(wb_tally *tally, const int32_t *rows, size_t count, wb_job *job);
/* How many pairs were held at WB_MAX_COUNT when the tally was last read. */
uint64_t wb_tally_saturated(const wb_tally *tally);
uint64_t wb_tally_spilled_bytes(wb_tally *tally);

/* The rest read either a sorted file or, when `path` is NULL, a tally. */

wb_status wb_records_describe(const char *path, wb_tally *tally, wb_cache_summary *summary,
                              wb_job *job);
/* Adds one to ngrams[f] for each n-gram with f followers; f is at most WB_MAX_TOKEN + 1. */
wb_status wb_records_histogram(const char *path, wb_tally *tally, uint64_t *ngrams, wb_job *job);
/* Fills columns of `rows` rows, one for each 2-gram. */
wb_status wb_records_table(const char *path, wb_tally *tally, size_t rows, int32_t *first,
                           int32_t *second, uint32_t *followers, int64_t *total, wb_job *job);
/* The static formats, constmap and native, take the 2-grams alone. */
wb_status wb_records_write(const char *path, wb_tally *tally, const char *output, wb_format format,
                           const uint8_t *fingerprint, wb_job *job);
/* The memory that solving a constmap's map takes, which cannot be spilled. */
uint64_t wb_constmap_build_bytes(uint32_t ngrams);
