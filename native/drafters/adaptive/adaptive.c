/* Our drafter. It gathers candidates (candidates.h) from places to copy from (sources.h, trail.h,
 * notes.h) and from counts (place.h, counts.h), estimates the chance of each (chances.h,
 * network.h), and drafts as far as this machine's verify curve makes worthwhile (length.h).
 * Earlier requests stay in its history as more to copy from, and their answers in its counts. */
#include "drafters/adaptive/adaptive.h"

#include "drafters/adaptive/chances.h"
#include "drafters/adaptive/length.h"

enum { MAX_DEPTHS = 64, MAX_RECALLED = 1 << 20, COUNTED_PROMPT = 2048 };
/* The index finds little that lies further back than this, unless a prompt is that long itself. */
enum { LONGEST_HISTORY = 1 << 18, WITHIN_REACH = 1 << 15, BLOCK = 512 };
/* A run less likely than this cannot change the choice of length. */
#define NEGLIGIBLE_CHANCE 0.02f

typedef struct {
    int batches, depth_count;
    float depths[MAX_DEPTHS], pass_ms[MAX_DEPTHS][WB_ADAPTIVE_MAX_BATCH];
    rollback undo;
} prices;

/* What every answer teaches. */
typedef struct {
    float rate;
    network net;
    counts remembered; /* takes over as the background from the first answer on */
} learning;

typedef struct {
    history history;
    prices prices;
    learning own, *learnt; /* drafters that work side by side use the first one's */
    evidence from;
    uint32_t blocks[1 << BUCKET_BITS]; /* where a block of a prompt ends in the history */
    long last_length;                  /* of the request before; a long prompt comes in slices */
    standpoint at;
    guesses next, later; /* for the token after the history, and for those after that */
    bool next_is_made;
} adaptive;

static wb_status extend_history(adaptive *d, const int32_t *tokens, size_t count) {
    TRY(history_append(&d->history.base, tokens, count));
    d->from.tokens = d->history.tokens;
    return index_reserve(&d->from.index, d->history.capacity);
}

/* Drafting and learning both need these, and whichever comes first makes them. */
static const guesses *next_guesses(adaptive *d, long end) {
    if (!d->next_is_made) make_guesses(&d->next, &d->learnt->net, &d->from, &d->at, end);
    d->next_is_made = true;
    return &d->next;
}

static wb_status take_in(adaptive *d, const int32_t *tokens, size_t count) {
    long position = d->history.length;
    TRY(extend_history(d, tokens, count));
    for (; position < d->history.length; position++) {
        int32_t token = d->history.tokens[position];
        standpoint before = d->at;
        if (d->history.begun) {
            const guesses *made = next_guesses(d, position);
            learn(&d->learnt->net, made, token, d->learnt->rate);
            move_on(&d->at, &d->from, &made->found, token,
                    made->best && made->best->token == token);
            d->next_is_made = false;
            TRY(counts_add(&d->from.request, &before.place, token));
        }
        index_add(&d->from.index, position, word_of(&d->from.known, token).folded);
        take_notes(&d->from.notes, &before.trail, d->history.tokens, position);
    }
    return WB_OK;
}

/* Whether an earlier request left this block where the index can still find it. */
static bool holds(const adaptive *d, const int32_t *block, long end, long prompt_length) {
    return end >= BLOCK && end <= d->from.request_start &&
           d->history.length - end <= 2 * prompt_length + WITHIN_REACH &&
           !memcmp(d->history.tokens + end - BLOCK, block, BLOCK * sizeof *block);
}

/* An agent sends its whole history at every call, so blocks that are there already are left out.
 * The end of a prompt never is: guessing starts from it. */
static wb_status append_tokens(wb_drafter *self, const int32_t *tokens, size_t count) {
    adaptive *d = (adaptive *)self;
    long before = (long)self->appended, length = before + (long)count;
    size_t at = 0;
    for (; !d->history.begun && at + BLOCK + COUNTED_PROMPT <= count; at += BLOCK) {
        size_t bucket = bucket_of(tokens + at, 16) + (before + at) / BLOCK;
        uint32_t *end = &d->blocks[bucket % (1 << BUCKET_BITS)];
        if (holds(d, tokens + at, *end, larger(length, d->last_length))) continue;
        TRY(take_in(d, tokens + at, BLOCK));
        *end = (uint32_t)d->history.length;
    }
    return take_in(d, tokens + at, count - at);
}

/* The first draft ends the prompt. All of that can be copied from, but only its end is counted:
 * an agent's prompt is a hundred times as long as its answer, and counting is the slow part. */
static wb_status begin_answer(adaptive *d) {
    if (d->history.begun || d->history.base.appended == 0) return WB_OK;
    long start = larger(d->from.request_start, d->history.length - COUNTED_PROMPT);
    d->from.output_start = d->history.length - 1;
    d->history.begun = true;
    if (d->learnt->remembered.size) d->from.background = &d->learnt->remembered;
    wb_status status =
        counts_add_text(&d->from.request, &d->from.known, &d->at.place, d->history.tokens + start,
                        (size_t)(d->history.length - start));
    d->history.base.broken = status != WB_OK;
    return status;
}

/* Lays up to `most` guesses after the history, each made as if those before it were right.
 * Given the costs of drafts up to `longest`, it stops where no more could pay. */
static int guess_ahead(adaptive *d, float *chances, int most, const float *pass_ms, int longest) {
    if (!d->history.begun) return 0;
    standpoint ahead = d->at;
    float held = 1;
    int count = 0;
    while (count < most) {
        long end = d->history.length + count;
        if (count) make_guesses(&d->later, &d->learnt->net, &d->from, &ahead, end);
        const guesses *made = count ? &d->later : next_guesses(d, end);
        if (!made->best) break;
        d->history.tokens[end] = made->best->token;
        move_on(&ahead, &d->from, &made->found, made->best->token, true);
        d->from.index.folded[end] = ahead.place.word.folded;
        held *= chances[count++] = made->best->chance;
        if (pass_ms && held < fmaxf(chance_to_go_on(pass_ms, count, longest), NEGLIGIBLE_CHANCE))
            break;
    }
    return count;
}

/* The curve at the present depth: between two measured ones, or else the nearest. */
static void prices_at(const prices *p, float depth, float *pass_ms) {
    float share = 0;
    int low = 0;
    while (low + 1 < p->depth_count && p->depths[low + 1] <= depth) low++;
    int high = (int)smaller(low + 1, p->depth_count - 1);
    if (high > low && depth > p->depths[low])
        share = (depth - p->depths[low]) / (p->depths[high] - p->depths[low]);
    for (int k = 0; k < p->batches; k++)
        pass_ms[k] = (1 - share) * p->pass_ms[low][k] + share * p->pass_ms[high][k];
}

static int draft_tokens(wb_drafter *self, int32_t *draft, int most) {
    adaptive *d = (adaptive *)self;
    float chances[MAX_GUESSES], pass_ms[WB_ADAPTIVE_MAX_BATCH];
    most = (int)smaller(most, d->prices.batches - 1);
    if (begin_answer(d) != WB_OK) return -1;
    prices_at(&d->prices, (float)self->appended, pass_ms);
    int count = guess_ahead(d, chances, 2 * (most + 1), pass_ms, most);
    if (count == 0) return no_draft(&d->history, "the last token has not occurred before");
    int length = best_length(chances, count, pass_ms, most, &d->prices.undo);
    const char *reason = length == most ? "the draft reached the longest allowed"
                         : length == 0 ? "the best guess is too unlikely to repay verifying it"
                                       : "a longer draft would cost more than it is likely to save";
    return copy_draft(&d->history, d->history.length, length, draft, most, reason);
}

/* Adds the history from `start` on to the background. */
static wb_status remember(adaptive *d, long start) {
    const counts *sample = d->from.background;
    counts *remembered = &d->learnt->remembered;
    /* At its full size from the start, so that a server's memory does not creep up. */
    if (!remembered->size) TRY(counts_copy(remembered, sample, MOST_SLOTS));
    return counts_add_text(remembered, &d->from.known, &(place){0}, d->history.tokens + start,
                           (size_t)(d->history.length - start));
}

static wb_status end_request(wb_drafter *self, wb_job *job) {
    adaptive *d = (adaptive *)self;
    if (d->history.begun) TRY(remember(d, d->from.output_start));
    d->at = (standpoint){.trail = new_trail()};
    d->history.begun = d->next_is_made = false;
    free(d->from.request.slots);
    d->from.request = (counts){0};
    memset(&d->from.notes, 0, sizeof d->from.notes);
    d->last_length = (long)self->appended;
    if (d->last_length && d->history.length > LONGEST_HISTORY + 3 * d->last_length) {
        memset(d->from.index.latest, 0, sizeof d->from.index.latest);
        TRY(history_merge(self, job));
    }
    d->from.request_start = d->history.length;
    return WB_OK;
}

static size_t count_bytes(const wb_drafter *self) {
    const adaptive *d = (const adaptive *)self;
    size_t index = d->from.index.capacity * (sizeof(source_links) + sizeof(int32_t));
    size_t tallies = (d->from.request.size + d->own.remembered.size) * sizeof(tally);
    return sizeof *d + history_bytes(self) + index + tallies;
}

static void destroy(wb_drafter *self) {
    adaptive *d = (adaptive *)self;
    free(d->from.index.links);
    free(d->from.index.folded);
    free(d->from.request.slots);
    free(d->own.remembered.slots);
    native_close(&d->from.corpus);
    history_destroy(self);
}

static const wb_drafter_ops OPS = {
    .append = append_tokens,
    .draft = draft_tokens,
    .merge = end_request,
    .bytes = count_bytes,
    .destroy = destroy,
};

static wb_status check_settings(const wb_adaptive_settings *settings, const float *depths,
                                const float *pass_ms, wb_job *job) {
    TRY(history_check("the largest batch", settings->batches, 1, WB_ADAPTIVE_MAX_BATCH, job));
    TRY(history_check("the number of depths", settings->depth_count, 1, MAX_DEPTHS, job));
    for (int i = 1; i < settings->depth_count; i++)
        if (!(depths[i] > depths[i - 1]))
            return wb_fail(job, WB_BAD_INPUT, "the depths of a verify curve must rise");
    for (int i = 0; i < settings->depth_count * settings->batches; i++)
        if (!(pass_ms[i] > 0 && isfinite(pass_ms[i])))
            return wb_fail(job, WB_BAD_INPUT, "every cost in a verify curve must be above 0");
    if (!(settings->learning_rate >= 0 && settings->learning_rate <= 1))
        return wb_fail(job, WB_BAD_INPUT, "learning_rate must be 0 to 1");
    return WB_OK;
}

wb_status wb_adaptive_new(const wb_adaptive_settings *settings, const float *depths,
                          const float *pass_ms, wb_drafter **out, wb_job *job) {
    TRY(check_settings(settings, depths, pass_ms, job));
    adaptive *d = history_new(sizeof *d, &OPS);
    if (!d) return WB_NO_MEMORY;
    static const wb_adaptive_primer NO_PRIMER;
    const wb_adaptive_primer *primer = settings->primer ? settings->primer : &NO_PRIMER;
    d->from.known = primer->known;
    d->from.background = &primer->sample;
    d->at.trail = new_trail();
    d->learnt = &d->own;
    d->own.rate = settings->learning_rate;
    memcpy(&d->own.net, settings->weights, sizeof settings->weights);
    prices *p = &d->prices;
    p->batches = settings->batches;
    p->depth_count = settings->depth_count;
    p->undo = (rollback){settings->replays, settings->snapshots, settings->checkpoint_ms,
                         settings->restore_ms};
    for (int i = 0; i < p->depth_count; i++) {
        p->depths[i] = depths[i];
        price_drafts(p->pass_ms[i], pass_ms + i * p->batches, p->batches, settings->resize_ms);
    }
    *out = &d->history.base;
    return WB_OK;
}

wb_drafter *adaptive_beside(wb_drafter *first) {
    const adaptive *model = (adaptive *)first;
    adaptive *d = history_new(sizeof *d, &OPS);
    if (!d) return NULL;
    d->from.known = model->from.known;
    d->from.background = model->from.background;
    d->at.trail = new_trail();
    d->learnt = model->learnt;
    d->prices = model->prices;
    return &d->history.base;
}

void adaptive_set_prices(wb_drafter *drafter, const float *pass_ms, int batches) {
    prices *p = &((adaptive *)drafter)->prices;
    p->batches = batches;
    p->depth_count = 1;
    memcpy(p->pass_ms[0], pass_ms, batches * sizeof *pass_ms);
}

static wb_status check_adaptive(const wb_drafter *drafter, wb_job *job) {
    if (drafter->ops != &OPS) return wb_fail(job, WB_BAD_INPUT, "this drafter is not adaptive");
    return wb_check_usable(drafter, job);
}

wb_status wb_adaptive_open_corpus(wb_drafter *drafter, const char *path, wb_job *job) {
    TRY(check_adaptive(drafter, job));
    adaptive *d = (adaptive *)drafter;
    if (d->from.corpus.bytes) return wb_fail(job, WB_BAD_INPUT, "this drafter has a corpus");
    native_cache opened;
    TRY(native_open(&opened, path, job));
    d->from.corpus = opened;
    return WB_OK;
}

wb_status wb_adaptive_recall(wb_drafter *drafter, const int32_t *tokens, size_t count,
                             wb_job *job) {
    TRY(check_adaptive(drafter, job));
    TRY(wb_check_tokens(tokens, count, job));
    if (drafter->appended || count > MAX_RECALLED)
        return wb_fail(job, WB_BAD_INPUT, "recall at most %d tokens, and between requests",
                       MAX_RECALLED);
    if (count == 0) return WB_OK;
    adaptive *d = (adaptive *)drafter;
    wb_status status = extend_history(d, tokens, count);
    for (long at = d->from.request_start; status == WB_OK && at < d->history.length; at++)
        index_add(&d->from.index, at, word_of(&d->from.known, d->from.tokens[at]).folded);
    if (status == WB_OK) status = end_request(drafter, job);
    drafter->broken = status != WB_OK;
    return status;
}

wb_status wb_adaptive_guesses(wb_drafter *drafter, int32_t *tokens, float *chances, int most,
                              int *length, wb_job *job) {
    TRY(check_adaptive(drafter, job));
    TRY(history_check("the number of guesses", most, 0, WB_MAX_DRAFT, job));
    adaptive *d = (adaptive *)drafter;
    TRY(begin_answer(d));
    int count = guess_ahead(d, chances, most, NULL, 0);
    *length = copy_draft(&d->history, d->history.length, count, tokens, most,
                         "the guesses were asked for");
    return WB_OK;
}

wb_status wb_adaptive_weights(const wb_drafter *drafter, float *weights, wb_job *job) {
    TRY(check_adaptive(drafter, job));
    memcpy(weights, &((const adaptive *)drafter)->learnt->net, sizeof(network));
    return WB_OK;
}

wb_status wb_adaptive_set_weights(wb_drafter *drafter, const float *weights, wb_job *job) {
    TRY(check_adaptive(drafter, job));
    memcpy(&((adaptive *)drafter)->learnt->net, weights, sizeof(network));
    return WB_OK;
}
