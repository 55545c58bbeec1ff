/* The prompt lookup of transformers, vLLM and llama-cpp-python: take the longest ending of the
 * history, of min_n to max_n tokens, that also occurs earlier, and draft what followed its first
 * occurrence.
 *
 *     max_n = 2:   [1 2] 3 1 2 4 [1 2]   drafts   3 1 2 ...
 */
#include "drafters/occurrences.h"

typedef struct {
    chained_history past;
    int min_n, max_n, end_count;
    int32_t end_tokens[WB_MAX_END_TOKENS];
} prompt_lookup;

static bool is_end(const prompt_lookup *d, int32_t token) {
    for (int i = 0; i < d->end_count; i++)
        if (d->end_tokens[i] == token) return true;
    return false;
}

static int draft_as(wb_drafter *self, const wb_drafter *other, int32_t *draft, int most) {
    chained_history *past = (chained_history *)self;
    const prompt_lookup *d = (const prompt_lookup *)other;
    const int32_t *tokens = past->history.tokens;
    long length = past->history.length, longest = 0, source = 0, wanted = d->max_n;
    /* A level's chain holds every match of its size or more, so the next looks for shorter ones. */
    for (int level = level_for(d->max_n); length && !longest && wanted >= d->min_n; level--) {
        const neighbours *links = linked(past, level);
        if (!links) return -1;
        /* One pass finds every n at once: only a longer match displaces an earlier one. */
        long end = chain_of(past, level, length - 1)->earlier;
        for (; end < length - 1 && longest < wanted; end = links[end].later) {
            long next = end + 1, n = 0, limit = smaller(next, wanted);
            while (n < limit && tokens[next - 1 - n] == tokens[length - 1 - n]) n++;
            if (n > longest && n >= 1 << level) {
                longest = n;
                source = next;
            }
        }
        wanted = (1 << level) - 1;
    }
    if (longest < d->min_n)
        return no_draft(&past->history, "the last min_n tokens have not occurred before");
    long available = length - source;
    for (long i = 0; i < smaller(available, most); i++)
        if (is_end(d, tokens[source + i]))
            return copy_draft(&past->history, source, i, draft, most,
                              "the copy reached an end token");
    return copy_draft(&past->history, source, available, draft, most,
                      "the copy reached the present");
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

wb_status wb_prompt_lookup_new(int min_n, int max_n, const int32_t *end_tokens, int end_count,
                               wb_drafter **out, wb_job *job) {
    TRY(history_check("min_n", min_n, 1, MAX_KEY, job));
    TRY(history_check("max_n", max_n, min_n, MAX_KEY, job));
    TRY(history_check("the number of end tokens", end_count, 0, WB_MAX_END_TOKENS, job));
    prompt_lookup *d = history_new(sizeof *d, &OPS);
    if (!d) return WB_NO_MEMORY;
    d->min_n = min_n;
    d->max_n = max_n;
    d->end_count = end_count;
    for (int i = 0; i < end_count; i++) d->end_tokens[i] = end_tokens[i];
    *out = &d->past.history.base;
    return WB_OK;
}
