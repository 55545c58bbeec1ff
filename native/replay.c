/* The replay. It is compiled apart from the drafters and calls them as generation does, handing
 * over each token only once the "model" has produced it. */
#include "api/stages.h"
#include "base/drafter.h"

static wb_status play_chunk(wb_drafter *drafter, const int32_t *chunk, size_t ctx, int most,
                            wb_replay_totals *totals, wb_job *job) {
    const wb_drafter_ops *ops = drafter->ops;
    int32_t draft[WB_MAX_DRAFT];
    TRY(ops->append(drafter, chunk, 1));
    for (size_t known = 1; known < ctx;) {
        if (job->cancel) return WB_CANCELLED;
        int drafted = ops->draft(drafter, draft, most);
        if (drafted < 0) return WB_NO_MEMORY;
        int accepted = 0;
        while (accepted < drafted && known + accepted < ctx &&
               draft[accepted] == chunk[known + accepted])
            accepted++;
        if (ops->accepted) ops->accepted(drafter, accepted);
        /* One verifying pass yields the accepted tokens and one more. */
        size_t produced = accepted + (known + accepted < ctx);
        TRY(ops->append(drafter, chunk + known, produced));
        known += produced;
        totals->steps++;
        totals->drafted += drafted;
        totals->accepted += accepted;
    }
    totals->tokens += ctx;
    return WB_OK;
}

wb_status wb_replay(wb_drafter *drafter, const int32_t *tokens, size_t count, size_t ctx, int most,
                    wb_replay_totals *totals, wb_job *job) {
    TRY(wb_check_usable(drafter, job));
    TRY(wb_check_tokens(tokens, count, job));
    if (ctx < 2 || ctx > WB_MAX_CONTEXT || most < 0 || most > WB_MAX_DRAFT || drafter->appended)
        return wb_fail(job, WB_BAD_INPUT,
                       "a replay needs an empty history, a ctx of 2 to %d and a draft of 0 to %d",
                       WB_MAX_CONTEXT, WB_MAX_DRAFT);
    *totals = (wb_replay_totals){0};
    for (size_t start = 0; start + ctx < count; start += ctx) {
        TRY(wb_progress(job, start, count));
        drafter->broken = true; /* until the chunk is through */
        uint64_t began = wb_now_ns();
        TRY(play_chunk(drafter, tokens + start, ctx, most, totals, job));
        uint64_t played = wb_now_ns();
        TRY(drafter->ops->merge(drafter, job));
        totals->draft_ns += played - began;
        totals->merge_ns += wb_now_ns() - played;
        drafter->broken = false;
    }
    return WB_OK;
}
