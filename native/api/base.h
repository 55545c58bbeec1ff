/* What every call shares. The headers in api/ are also cffi's declarations, so they
 * hold plain declarations and integer #defines only. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Three ids fit one 64-bit word, and the largest vocabulary in use is an eighth of this. */
#define WB_MAX_TOKEN 2097151
/* Counts stop here and never wrap: it is the most that llama.cpp's files can hold. */
#define WB_MAX_COUNT 2147483647
#define WB_MAX_NGRAM 4
#define WB_MAX_DRAFT 1024
#define WB_MAX_CONTEXT 16777216

typedef enum { WB_OK, WB_NO_MEMORY, WB_BAD_INPUT, WB_IO_ERROR, WB_CANCELLED } wb_status;

/* The line between a call and its caller, who may watch it from another thread. */
typedef struct {
    volatile int cancel;
    volatile uint64_t done, total;
    char error[512];
} wb_job;

/* A token seen after an n-gram, and how often. */
typedef struct {
    int32_t token;
    uint32_t count;
} wb_pair;
