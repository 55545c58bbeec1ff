/* SAM-Decoding (Hu and others, 2024), with only its automaton of the request: find the longest
 * ending of the text that has occurred before, and copy what followed its first occurrence. The
 * longer the match, the longer the copy.
 *
 *     factor = 2:   [1 2] 3 4 5 6 7 2 8 [1 2]   drafts   3 4 5 6
 */
#include "drafters/suffix_automaton.h"

/* The automaton counts strings up to this long. Nothing here reads its counts. */
enum { LEAST_DEPTH = 2 };

typedef struct {
    automaton strings;
    uint32_t length;
    ending match;         /* the longest ending that had occurred before the newest token */
    uint32_t *first_ends; /* for each state, the length of the text when its strings first ended */
    size_t capacity;
} text_index;

typedef struct {
    history history;
    int min_match;
    double factor;
    text_index index;
    text_index start; /* of what the requests of a replay have had in common, to copy from */
} sam;

static wb_status index_up_to(text_index *x, const int32_t *tokens, size_t length) {
    while (x->length < length) {
        int32_t token = tokens[x->length];
        x->match = advanced(&x->strings, x->match, token, WB_MAX_CONTEXT);
        TRY(automaton_append(&x->strings, token, LEAST_DEPTH));
        if (!heap_reserve(&x->first_ends, &x->capacity, x->strings.state_count, sizeof(uint32_t)))
            return WB_NO_MEMORY;
        x->first_ends[x->strings.whole] = ++x->length;
        /* The match may just have been split off from longer strings, and began where they did. */
        ending now = settled(&x->strings, x->match);
        if (now.state != x->match.state) x->first_ends[now.state] = x->first_ends[x->match.state];
        x->match = now;
    }
    return WB_OK;
}

static void clear_index(text_index *x) {
    automaton_clear(&x->strings);
    x->match = (ending){ROOT, x->length = 0};
}

static wb_status append(wb_drafter *self, const int32_t *tokens, size_t count) {
    sam *d = (sam *)self;
    TRY(history_append(self, tokens, count));
    return index_up_to(&d->index, d->history.tokens, d->history.length);
}

static int draft_as(wb_drafter *self, const wb_drafter *other, int32_t *draft, int most) {
    sam *d = (sam *)self;
    const sam *settings = (const sam *)other;
    if (d->index.match.length < (uint32_t)settings->min_match)
        return no_draft(&d->history, "the last min_match tokens have not occurred before");
    long from = d->index.first_ends[d->index.match.state];
    /* The original copies from the text before the newest token. */
    long earned = (long)(settings->factor * d->index.match.length);
    long left = d->history.length - 1 - from;
    return copy_draft(&d->history, from, smaller(earned, left), draft, most,
                      left < earned ? "the copy reached the present"
                                    : "a match of this length earns no longer draft");
}

static int draft_tokens(wb_drafter *self, int32_t *draft, int most) {
    return draft_as(self, self, draft, most);
}

static wb_status forget(wb_drafter *self, wb_job *job) {
    sam *d = (sam *)self;
    clear_index(&d->index);
    clear_index(&d->start);
    return history_merge(self, job);
}

static void reset(wb_drafter *self) { forget(self, NULL); }

static bool resume(wb_drafter *self, size_t kept, bool cold) {
    (void)cold;
    sam *d = (sam *)self;
    text_index *index = &d->index, *start = &d->start;
    if (kept < index->length) {
        if (kept < start->length) clear_index(start);
        self->broken = index_up_to(start, d->history.tokens, kept) != WB_OK ||
                       !automaton_copy(&index->strings, &start->strings);
        if (self->broken) return false;
        memcpy(index->first_ends, start->first_ends, start->strings.state_count * sizeof(uint32_t));
        index->match = start->match, index->length = start->length;
    }
    history_keep(&d->history, kept);
    return true;
}

static size_t count_bytes(const wb_drafter *self) {
    const sam *d = (const sam *)self;
    return history_bytes(self) + automaton_bytes(&d->index.strings) +
           automaton_bytes(&d->start.strings) +
           (d->index.capacity + d->start.capacity) * sizeof(uint32_t);
}

static void destroy(wb_drafter *self) {
    sam *d = (sam *)self;
    automaton_free(&d->index.strings);
    automaton_free(&d->start.strings);
    free(d->index.first_ends);
    free(d->start.first_ends);
    history_destroy(self);
}

static const wb_drafter_ops OPS = {
    .append = append,
    .draft = draft_tokens,
    .merge = forget,
    .reset = reset,
    .resume = resume,
    .draft_as = draft_as,
    .bytes = count_bytes,
    .destroy = destroy,
};

wb_status wb_sam_new(int min_match, double factor, wb_drafter **out, wb_job *job) {
    TRY(history_check("min_match", min_match, 1, MAX_KEY, job));
    if (!(factor > 0 && factor <= WB_MAX_DRAFT))
        return wb_fail(job, WB_BAD_INPUT, "factor must be above 0 and at most %d, not %g",
                       WB_MAX_DRAFT, factor);
    sam *d = history_new(sizeof *d, &OPS);
    if (!d) return WB_NO_MEMORY;
    d->min_match = min_match;
    d->factor = factor;
    *out = &d->history.base;
    return WB_OK;
}
