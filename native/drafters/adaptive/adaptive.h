/* What a server's slots need of our drafter, beyond api/adaptive.h. */
#pragma once
#include "api/adaptive.h"

/* A drafter with a history of its own, which shares the weights and the counts of `first`, and
 * teaches them. `first` must outlive it. NULL if memory ran out. */
wb_drafter *adaptive_beside(wb_drafter *first);
/* Replaces its curve. `pass_ms[k]` is what a draft of k tokens must repay, at any depth. */
void adaptive_set_prices(wb_drafter *drafter, const float *pass_ms, int batches);
