/* The key of llama.cpp's caches: four tokens, padded with -1. */
#pragma once
#include <string.h>

#include "base/base.h"

typedef struct {
    int32_t tokens[WB_MAX_NGRAM];
} ngram;

/* The n tokens that come just before `end`. */
static inline ngram ngram_before(const int32_t *end, int n) {
    ngram key;
    for (int i = 0; i < WB_MAX_NGRAM; i++) key.tokens[i] = i < n ? end[i - n] : NO_TOKEN;
    return key;
}

static inline bool ngram_equal(const ngram *a, const ngram *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

/* XOR ignores order, so "a b" and "b a" collide. It is llama.cpp's hash, and is kept as it is. */
static inline uint64_t ngram_hash(const ngram *key) {
    uint64_t hash = 0;
    for (int i = 0; i < WB_MAX_NGRAM; i++) hash ^= (uint64_t)key->tokens[i] * 11400714819323198485u;
    return hash;
}
