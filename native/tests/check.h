/* What the C tests share. Each test_*.c here is a program, which passes by returning 0. It is
 * linked with the whole library, and runs in an empty folder where it may leave files. */
#pragma once
#include <stdio.h>
#include <string.h>

#include "base/base.h"

#define CHECK(condition)                                                            \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                                \
        }                                                                           \
    } while (0)

#define CHECK_OK(call) CHECK((call) == WB_OK)

/* Runs `scenario` with its first allocation failing, then its second, and so on until it gets
 * through. It must free all that it made and return the first status that is not WB_OK. */
static inline void sweep_allocations(wb_status (*scenario)(void *user), void *user) {
    for (long nth = 1;; nth++) {
        wb_fail_allocation(nth);
        wb_status status = scenario(user);
        bool failed = wb_allocation_failed();
        wb_fail_allocation(0);
        if (status != (failed ? WB_NO_MEMORY : WB_OK)) {
            fprintf(stderr, "status %d with allocation %ld set to fail\n", (int)status, nth);
            exit(1);
        }
        if (!failed) {
            CHECK(nth > 1);
            return;
        }
    }
}

/* A repeatable number below `limit`. */
static inline uint32_t random_below(uint64_t *state, uint32_t limit) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((*state >> 32) * limit >> 32);
}
