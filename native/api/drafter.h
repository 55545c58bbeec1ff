/* What every drafter can do, whichever way it guesses. */
#pragma once
#include "api/base.h"

typedef struct wb_drafter wb_drafter;

/* Adds tokens to the history. The first call after a merge holds the prompt. */
wb_status wb_drafter_append(wb_drafter *drafter, const int32_t *tokens, size_t count, wb_job *job);
/* Guesses up to `most` next tokens. */
wb_status wb_drafter_draft(wb_drafter *drafter, int32_t *draft, int most, int *length, wb_job *job);
/* Says how many tokens of the last draft the model kept, before they are appended. */
void wb_drafter_accepted(wb_drafter *drafter, int accepted);
/* Ends a generation: keeps what outlives it, and empties the history. */
wb_status wb_drafter_merge(wb_drafter *drafter, wb_job *job);
size_t wb_drafter_bytes(const wb_drafter *drafter);
void wb_drafter_free(wb_drafter *drafter);
