#include "base/drafter.h"

/* Tokens appended between two looks at the stop button. */
enum { APPEND_SLICE = 1 << 16 };

wb_status wb_check_tokens(const int32_t *tokens, size_t count, wb_job *job) {
    for (size_t i = 0; i < count; i++)
        if (tokens[i] < 0 || tokens[i] > WB_MAX_TOKEN)
            return wb_fail(job, WB_BAD_INPUT, "token id %d at position %zu is outside 0 to %d",
                           tokens[i], i, WB_MAX_TOKEN);
    return WB_OK;
}

wb_status wb_check_usable(const wb_drafter *drafter, wb_job *job) {
    if (!drafter->broken) return WB_OK;
    return wb_fail(job, WB_BAD_INPUT,
                   "this drafter was stopped or ran out of memory in the middle of an update; "
                   "make a new one");
}

wb_status wb_drafter_append(wb_drafter *drafter, const int32_t *tokens, size_t count, wb_job *job) {
    TRY(wb_check_usable(drafter, job));
    TRY(wb_check_tokens(tokens, count, job));
    if (count > WB_MAX_CONTEXT - drafter->appended)
        return wb_fail(job, WB_BAD_INPUT, "a history holds at most %d tokens; merge to begin anew",
                       WB_MAX_CONTEXT);
    for (size_t done = 0; done < count; done += APPEND_SLICE) {
        size_t slice = count - done < APPEND_SLICE ? count - done : APPEND_SLICE;
        TRY(wb_progress(job, done, count));
        wb_status status = drafter->ops->append(drafter, tokens + done, slice);
        drafter->broken = status != WB_OK;
        TRY(status);
        drafter->appended += slice;
    }
    return WB_OK;
}

wb_status wb_drafter_draft(wb_drafter *drafter, int32_t *draft, int most, int *length,
                           wb_job *job) {
    TRY(wb_check_usable(drafter, job));
    if (most < 0 || most > WB_MAX_DRAFT)
        return wb_fail(job, WB_BAD_INPUT, "the draft length must be 0 to %d, not %d", WB_MAX_DRAFT,
                       most);
    *length = drafter->ops->draft(drafter, draft, most);
    return *length < 0 ? WB_NO_MEMORY : WB_OK;
}

void wb_drafter_accepted(wb_drafter *drafter, int accepted) {
    if (drafter->ops->accepted && !drafter->broken) drafter->ops->accepted(drafter, accepted);
}

wb_status wb_drafter_merge(wb_drafter *drafter, wb_job *job) {
    TRY(wb_check_usable(drafter, job));
    wb_status status = drafter->ops->merge(drafter, job);
    drafter->broken = status != WB_OK;
    drafter->appended = 0;
    return status;
}

size_t wb_drafter_bytes(const wb_drafter *drafter) { return drafter->ops->bytes(drafter); }

void wb_drafter_free(wb_drafter *drafter) {
    if (drafter) drafter->ops->destroy(drafter);
}
