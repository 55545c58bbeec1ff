/* What the patched llama-server includes. Its drafter is made from its own vocabulary, and from the
 * weights and the sample text that embed.py compiles in, so the program needs no other file. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#include "api/serving.h"

/* Each function returns how much it wrote, or less than 0 if there was no room. */
typedef struct {
    const void *vocabulary;
    int32_t count;
    int32_t (*piece)(const void *vocabulary, int32_t token, char *out, int32_t room);
    int32_t (*encode)(const void *vocabulary, const char *text, int32_t length, int32_t *out,
                      int32_t room);
} wb_host_vocabulary;

/* NULL on failure. The variable WORKBENCH_CURVE, if set, is the curve to keep to: the fields of
 * wb_adaptive_settings from `batches` to `restore_ms` but `snapshots`, the depths, and the costs.
 */
wb_serving *wb_serving_open(const wb_serving_setup *setup, const wb_host_vocabulary *host,
                            wb_job *job);

extern const float WB_WEIGHTS[WB_ADAPTIVE_WEIGHTS];
extern const wb_pieces WB_NAMED, WB_SAMPLE;

#ifdef __cplusplus
}
#endif
