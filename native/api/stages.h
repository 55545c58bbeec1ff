/* llama.cpp's n-gram drafter, built seven ways that all give the same drafts. */
#pragma once
#include "api/drafter.h"

/* A follower is drafted if its n-gram was seen this often, and it has this share of that. */
typedef struct {
    uint32_t min_total, percent;
} wb_limit;

typedef struct {
    wb_limit context[4], dynamic[4]; /* for n = 1 to 4 */
    wb_limit corpus;                 /* for the static cache */
} wb_limits;

