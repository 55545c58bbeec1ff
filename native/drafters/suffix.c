/* Suffix Decoding (arXiv 2411.04975), as a chain and not a tree. For each ending of the history
 * it follows the most frequent followers, further after a longer match, and keeps the chain with
 * the most expected tokens. One index holds this request and another holds past responses. */
#include <math.h>

#include "api/suffix.h"
#include "drafters/suffix_automaton.h"

enum { MAX_SUFFIX_DEPTH = 128 };

typedef struct {
    history history;
    wb_suffix_settings settings;
    automaton local, global;
    ending in_global;  /* it may reach back into the prompt, which that index does not hold */
    history responses; /* what the global index holds, each response closed by NO_TOKEN */
    int response_count;
    automaton start; /* of what the requests of a replay have had in common, to copy from */
    size_t start_length;
} suffix;

typedef struct {
    const automaton *index;
    uint32_t start;
    int length;
    float score;
    const char *reason;
} chain;

/* The likeliest followers of a state, found only as far as they are asked for. */
typedef struct {
    uint32_t end;
    int length;
    float chance, scores[MAX_SUFFIX_DEPTH];
    const char *stopped;
} walk;

static void walk_to(walk *w, const automaton *index, int length, float min_chance) {
    while (w->length < length && !w->stopped) {
        const state *from = &index->states[w->end];
        if (from->degree == 0) {
            w->stopped = "the index holds no follower";
            return;
        }
        w->end = edges_of(index, w->end)->to;
        w->chance *= (float)index->states[w->end].count / (float)from->count;
        if (w->chance < min_chance) {
            w->stopped = "the estimated chance fell below min_chance";
            return;
        }
        w->scores[w->length + 1] = w->scores[w->length] + w->chance;
        w->length++;
    }
}

/* Tries every match from the longest down, so that the longer wins a tie. */
static chain best_chain(const automaton *index, ending match, const wb_suffix_settings *settings,
                        int most) {
    chain best = {.index = index, .score = -1, .reason = "the last token has not occurred before"};
    int matched = (int)match.length;
    for (uint32_t id = match.state; id != ROOT; id = index->states[id].link) {
        int linked = (int)index->states[index->states[id].link].longest;
        walk w;
        w.end = id, w.length = 0, w.chance = 1, w.scores[0] = 0, w.stopped = NULL;
        for (; index->states[id].degree && matched > linked; matched--) {
            double earned = (double)matched * settings->factor + settings->offset + 1e-6;
            int budget = earned >= most ? most : earned > 0 ? (int)earned : 0;
            int allowed = (int)smaller(budget, settings->depth - matched);
            walk_to(&w, index, allowed, settings->min_chance);
            int length = (int)smaller(allowed, w.length);
            if (w.scores[length] > best.score)
                best = (chain){index, id, length, w.scores[length],
                               length < allowed  ? w.stopped
                               : length < budget ? "the index holds no follower"
                               : length == most ? "the draft reached the longest allowed"
                                                : "a match of this length earns no longer a draft"};
            /* Only the index's depth can let a shorter match of this state draft more. */
            if (length < allowed || allowed == budget) break;
        }
        matched = linked;
    }
    best.score = fmaxf(best.score, 0);
    return best;
}

static wb_status remember(suffix *d, int32_t token) {
    if (d->settings.remembered == 0) return WB_OK;
    TRY(history_append(&d->responses.base, &token, 1));
    TRY(automaton_append(&d->global, token, d->settings.depth));
    d->in_global = advanced(&d->global, d->in_global, token, d->settings.depth - 1);
    return WB_OK;
}

static wb_status append_tokens(wb_drafter *self, const int32_t *tokens, size_t count) {
    suffix *d = (suffix *)self;
    TRY(history_append(self, tokens, count));
    for (size_t i = 0; i < count; i++) {
        TRY(automaton_append(&d->local, tokens[i], d->settings.depth));
        if (d->history.begun) TRY(remember(d, tokens[i]));
    }
    return WB_OK;
}

static wb_status begin_response(suffix *d) {
    long newest = d->history.length - 1, most = d->settings.depth - 1;
    d->in_global = (ending){ROOT, 0};
    for (long at = larger(0, newest - most); at < newest; at++)
        d->in_global = advanced(&d->global, d->in_global, d->history.tokens[at], (uint32_t)most);
    d->history.begun = true;
    return remember(d, d->history.tokens[newest]);
}

static int draft_as(wb_drafter *self, const wb_drafter *other, int32_t *draft, int most) {
    suffix *d = (suffix *)self;
    const wb_suffix_settings *settings = &((const suffix *)other)->settings;
    if (!d->history.begun && d->history.length > 0 && (self->broken = begin_response(d) != WB_OK))
        return -1;
    chain best = best_chain(&d->local, d->local.tail, settings, most);
    ending match = d->in_global; /* never of the whole history */
    match.length = (uint32_t)smaller(match.length, larger(d->history.length - 1, 0));
    chain global = best_chain(&d->global, settled(&d->global, match), settings, most);
    if (global.score > best.score) best = global;
    uint32_t id = best.start;
    for (int i = 0; i < best.length; i++) {
        const edge *likeliest = edges_of(best.index, id);
        draft[i] = likeliest->token;
        id = likeliest->to;
    }
    d->history.reason = best.reason;
    return best.length;
}

static int draft_tokens(wb_drafter *self, int32_t *draft, int most) {
    return draft_as(self, self, draft, most);
}

static wb_status forget_oldest_response(suffix *d, wb_job *job) {
    history *log = &d->responses;
    long oldest = 0;
    while (log->tokens[oldest++] != NO_TOKEN) continue;
    log->length -= oldest;
    memmove(log->tokens, log->tokens + oldest, log->length * sizeof *log->tokens);
    d->response_count--;
    automaton_clear(&d->global);
    for (long i = 0; i < log->length; i++) {
        TRY(wb_progress(job, i, log->length));
        if (log->tokens[i] == NO_TOKEN)
            automaton_end_sequence(&d->global);
        else
            TRY(automaton_append(&d->global, log->tokens[i], d->settings.depth));
    }
    return WB_OK;
}

static wb_status end_response(suffix *d, wb_job *job) {
    d->in_global = (ending){ROOT, 0};
    if (d->history.begun && d->settings.remembered > 0) {
        TRY(history_append(&d->responses.base, &(int32_t){NO_TOKEN}, 1));
        automaton_end_sequence(&d->global);
        /* The next response counts as one of those remembered. */
        if (++d->response_count == d->settings.remembered) TRY(forget_oldest_response(d, job));
    }
    return WB_OK;
}

static void forget_responses(suffix *d) {
    automaton_clear(&d->global);
    d->in_global = (ending){ROOT, 0};
    d->responses.length = d->response_count = 0;
}

static void forget_request(suffix *d) {
    automaton_clear(&d->local);
    automaton_clear(&d->start);
    history_keep(&d->history, d->start_length = 0);
}

static wb_status end_request(wb_drafter *self, wb_job *job) {
    TRY(end_response((suffix *)self, job));
    forget_request((suffix *)self);
    return WB_OK;
}

static void reset(wb_drafter *self) {
    forget_responses((suffix *)self);
    forget_request((suffix *)self);
}

static bool resume(wb_drafter *self, size_t kept, bool cold) {
    suffix *d = (suffix *)self;
    if ((long)kept < d->history.length) {
        if (kept < d->start_length) automaton_clear(&d->start), d->start_length = 0;
        for (; d->start_length < kept && !self->broken; d->start_length++)
            self->broken =
                automaton_append(&d->start, d->history.tokens[d->start_length], d->settings.depth);
        if ((self->broken = self->broken || !automaton_copy(&d->local, &d->start))) return false;
    }
    if (cold)
        forget_responses(d);
    else
        self->broken = end_response(d, &(wb_job){0}) != WB_OK;
    history_keep(&d->history, kept);
    return true;
}

static size_t count_bytes(const wb_drafter *self) {
    const suffix *d = (const suffix *)self;
    return history_bytes(self) + history_bytes(&d->responses.base) + automaton_bytes(&d->local) +
           automaton_bytes(&d->global) + automaton_bytes(&d->start);
}

static void destroy(wb_drafter *self) {
    suffix *d = (suffix *)self;
    automaton_free(&d->local);
    automaton_free(&d->global);
    automaton_free(&d->start);
    free(d->responses.tokens);
    history_destroy(self);
}

static const wb_drafter_ops OPS = {
    .append = append_tokens,
    .draft = draft_tokens,
    .merge = end_request,
    .bytes = count_bytes,
    .destroy = destroy,
    .reset = reset,
    .resume = resume,
    .draft_as = draft_as,
};

wb_status wb_suffix_new(const wb_suffix_settings *settings, wb_drafter **out, wb_job *job) {
    TRY(history_check("depth", settings->depth, 2, MAX_SUFFIX_DEPTH, job));
    TRY(history_check("remembered", settings->remembered, 0, WB_MAX_COUNT, job));
    if (!(settings->factor >= 0 && isfinite(settings->factor) && isfinite(settings->offset)))
        return wb_fail(job, WB_BAD_INPUT,
                       "factor and offset must be finite, and factor at least 0");
    if (!(settings->min_chance >= 0 && settings->min_chance <= 1))
        return wb_fail(job, WB_BAD_INPUT, "min_chance must be 0 to 1");
    suffix *d = history_new(sizeof *d, &OPS);
    if (!d) return WB_NO_MEMORY;
    d->settings = *settings;
    *out = &d->history.base;
    return WB_OK;
}
