/* llama.cpp's ngram-simple: find the latest earlier place where the last n tokens occur, and
 * draft the m tokens after it. It keeps nothing but the history.
 *
 *     n = 2, m = 3:   0 [1 2] 3 4 5 6 [1 2]   drafts   3 4 5
 */
#include "drafters/occurrences.h"

typedef struct {
    chained_history past;
    int n, m;
} ngram_simple;

static int draft_as(wb_drafter *self, const wb_drafter *other, int32_t *draft, int most) {
    chained_history *past = (chained_history *)self;
    const ngram_simple *d = (const ngram_simple *)other;
    const neighbours *links = linked(past, level_for(d->n));
    if (!links) return -1;
    long before_newest = past->history.length - 1;
    if (before_newest <= d->n + d->m + 1)
        return no_draft(&past->history, "the history is not yet longer than n + m + 2 tokens");
    /* The match can neither begin the history nor touch its last two tokens. */
    long end = links[before_newest].earlier;
    while (end >= d->n &&
           (end > before_newest - 2 || !key_is_at(&past->history, end + 1 - d->n, d->n)))
        end = links[end].earlier;
    if (end < d->n) return no_draft(&past->history, "the last n tokens have not occurred before");
    long match = end + 1 - d->n;
    long count = smaller(d->m, before_newest - match - d->n);
    if (count < d->n)
        return no_draft(&past->history, "fewer than n tokens follow the latest match");
    return copy_draft(
        &past->history, match + d->n, count, draft, most,
        count == d->m ? "the draft reached m tokens" : "the copy reached the present");
}

static int draft_tokens(wb_drafter *self, int32_t *draft, int most) {
    return draft_as(self, self, draft, most);
}

static const wb_drafter_ops OPS = {
    .append = history_append,
    .draft = draft_tokens,
    .merge = chained_merge,
    .bytes = chained_bytes,
    .destroy = chained_destroy,
    .reset = chained_reset,
    .draft_as = draft_as,
    .resume = chained_resume,
};

wb_status wb_ngram_simple_new(int n, int m, wb_drafter **out, wb_job *job) {
    TRY(history_check("n", n, 1, MAX_KEY, job));
    TRY(history_check("m", m, 1, WB_MAX_DRAFT, job));
    if (m < n)
        return wb_fail(job, WB_BAD_INPUT,
                       "ngram-simple with n %d and m %d can never draft, because it drops any "
                       "draft shorter than n; make m at least n",
                       n, m);
    ngram_simple *d = history_new(sizeof *d, &OPS);
    if (!d) return WB_NO_MEMORY;
    d->n = n;
    d->m = m;
    *out = &d->past.history.base;
    return WB_OK;
}
