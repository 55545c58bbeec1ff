/* Several settings walk one answer side by side, and whichever are furthest behind step next.
 * So the drafter that they share only moves forwards, and indexes each token once for all. */
#include "api/replay.h"

#include <string.h>

#include "base/drafter.h"

/* Reading the clock can outlast a step, so only a few of a request's steps are timed. */
enum { NO_FEEDBACK = -1, TIMED_STEPS = 7 };

typedef struct {
    long known; /* tokens of the text so far, of which the model has yet to see the newest */
    long next_timed;
    int feedback, last_batch, timed;
    uint64_t nanoseconds[TIMED_STEPS]; /* in rising order */
} position;

typedef struct {
    const wb_playback *replay;
    const wb_transcript *transcript;
    wb_drafter *drafter;
    long appended;
    /* The curve at the present depth is `share` of the way from one row to the other. */
    const double *shallow, *deep;
    double share;
} game;

static void move_to_depth(game *g, double depth) {
    const wb_curve *curve = &g->replay->curve;
    int low = 0;
    while (low + 1 < curve->depth_count && curve->depths[low + 1] <= depth) low++;
    bool between = low + 1 < curve->depth_count && depth > curve->depths[low];
    g->shallow = curve->pass_ms + low * curve->batches;
    g->deep = g->shallow + (between ? curve->batches : 0);
    const double *from = curve->depths + low;
    g->share = between ? (depth - from[0]) / (from[1] - from[0]) : 0;
}

/* The curve lists every pass but one of a single token with the price of a change of size. */
static double pass_ms(const game *g, position *at, int batch) {
    int resizes = (batch != at->last_batch) - (batch > 1);
    at->last_batch = batch;
    return (1 - g->share) * g->shallow[batch - 1] + g->share * g->deep[batch - 1] +
           resizes * g->replay->curve.resize_ms;
}

static wb_status catch_up(game *g, int feedback, long known, wb_job *job) {
    if (feedback != NO_FEEDBACK) wb_drafter_accepted(g->drafter, feedback);
    if (known == g->appended) return WB_OK;
    long from = g->appended;
    g->appended = known;
    return wb_drafter_append(g->drafter, g->replay->text + from, known - from, job);
}

static void note_time(position *at, uint64_t nanoseconds) {
    int place = at->timed++;
    for (; place > 0 && at->nanoseconds[place - 1] > nanoseconds; place--)
        at->nanoseconds[place] = at->nanoseconds[place - 1];
    at->nanoseconds[place] = nanoseconds;
}

/* Keeps what holds of a draft, and prices the passes that finding out takes. */
static wb_scored_step verify(const game *g, position *at, const int32_t *draft, int length,
                             double *total_ms) {
    const wb_curve *curve = &g->replay->curve;
    const int32_t *truth = g->replay->text + at->known;
    long left = g->transcript->prompt + g->transcript->answer - at->known;
    int accepted = 0;
    while (accepted < length && accepted < left && draft[accepted] == truth[accepted]) accepted++;
    int emitted = accepted + (accepted < left);
    double ms = pass_ms(g, at, length + 1) + (length ? curve->checkpoint_ms : 0);
    bool again = curve->replays && accepted < length && emitted < left;
    if (again) ms += curve->restore_ms + pass_ms(g, at, ++emitted);
    at->feedback = length ? accepted + again : NO_FEEDBACK;
    at->known += emitted;
    *total_ms += ms;
    return (wb_scored_step){emitted, length, accepted, (float)ms};
}

static wb_status take_step(game *g, const wb_player *player, position *at, wb_job *job) {
    const wb_playback *replay = g->replay;
    long answered = at->known - g->transcript->prompt;
    long room = g->transcript->max_tokens - answered - 1;
    int most = room < player->longest ? (int)room : player->longest, length = 0;
    int32_t draft[WB_MAX_DRAFT];
    if (g->drafter) {
        bool timed = at->known >= at->next_timed && at->timed < TIMED_STEPS;
        uint64_t start = timed ? wb_now_ns() : 0;
        TRY(catch_up(g, at->feedback, at->known, job));
        const wb_drafter_ops *ops = g->drafter->ops;
        if (most > 0)
            length = player->settings ? ops->draft_as(g->drafter, player->settings, draft, most)
                                      : ops->draft(g->drafter, draft, most);
        if (timed) {
            note_time(at, wb_now_ns() - start);
            at->next_timed = at->known + g->transcript->answer / TIMED_STEPS;
        }
    }
    if (length < 0) return WB_NO_MEMORY;
    if (length >= replay->curve.batches)
        return wb_fail(job, WB_BAD_INPUT,
                       "A draft needs a pass of %d tokens, and the verify curve ends at %d. Extend "
                       "the curve, or shorten the drafts.",
                       length + 1, replay->curve.batches);
    wb_score *score = &player->scores[replay->next];
    wb_scored_step step = verify(g, at, draft, length, &score->passes_ms);
    if (player->steps) player->steps[replay->played + answered - 1] = step;
    score->tokens += step.emitted;
    score->steps++;
    score->drafting_steps += length > 0;
    score->drafted += length;
    score->accepted += step.accepted;
    return WB_OK;
}

static wb_status play_request(game *g, const wb_player *players, position *positions, int count,
                              wb_job *job) {
    long first = g->transcript->prompt + 1, end = first - 1 + g->transcript->answer;
    /* The first step also indexes the prompt, so it is not one of those timed. */
    for (int i = 0; i < count; i++)
        positions[i] = (position){first, first + 1, NO_FEEDBACK, .last_batch = 1};
    for (long known = first, behind; known < end; known = behind) {
        if (job->cancel) return WB_CANCELLED;
        move_to_depth(g, (double)known - 1);
        behind = end;
        for (int i = 0; i < count; i++) {
            if (positions[i].known == known) TRY(take_step(g, &players[i], &positions[i], job));
            if (positions[i].known < behind) behind = positions[i].known;
        }
    }
    /* The median, because one stall of this process would outweigh all the drafting. */
    for (int i = 0; i < count; i++)
        players[i].scores[g->replay->next].draft_ms =
            1e-6f * (float)positions[i].nanoseconds[(positions[i].timed - 1) / 2];
    if (!g->drafter || g->replay->isolated) return WB_OK;
    return catch_up(g, positions->feedback, end, job);
}

/* An agent's next request repeats this one, so the drafter keeps what it can of its index.
 * That pays only if they are mostly alike. Gives the number of tokens that it still holds. */
static long resume(const game *g, const wb_transcript *next) {
    long kept = next->kept < next->prompt ? next->kept : next->prompt;
    if (kept > g->appended) kept = g->appended;
    const wb_drafter_ops *ops = g->drafter->ops;
    bool worth_it = 2 * kept > g->appended && 2 * kept > next->prompt;
    if (!worth_it || !ops->resume || !ops->resume(g->drafter, kept, g->replay->isolated)) return 0;
    g->drafter->appended = kept;
    return kept;
}

wb_status wb_replay_play(wb_playback *replay, size_t end, wb_drafter *drafter,
                         const wb_player *players, int count, wb_job *job) {
    for (int i = 0; i < count; i++)
        if (players[i].settings &&
            !(drafter && drafter->ops->draft_as && players[i].settings->ops == drafter->ops))
            return wb_fail(job, WB_BAD_INPUT, "these drafters cannot share an index");
    position *positions = wb_malloc(count * sizeof *positions);
    if (!positions) return WB_NO_MEMORY;
    wb_status status = WB_OK;
    for (long held = 0; replay->next < end;) {
        const wb_transcript *one = &replay->transcripts[replay->next];
        memcpy(replay->text + one->kept, replay->tokens + one->start,
               (one->prompt + one->answer - one->kept) * sizeof *replay->text);
        game g = {.replay = replay, .transcript = one, .drafter = drafter, .appended = held};
        if ((status = play_request(&g, players, positions, count, job)) != WB_OK) break;
        replay->next++;
        replay->played += one->answer - 1;
        if (!drafter) continue;
        held = replay->next < end ? resume(&g, one + 1) : 0;
        if (drafter->broken) {
            status = WB_NO_MEMORY;
            break;
        }
        if (held) continue;
        if (!replay->isolated) {
            if ((status = wb_drafter_merge(drafter, job)) != WB_OK) break;
            continue;
        }
        if (!drafter->ops->reset) break;
        drafter->ops->reset(drafter);
        drafter->appended = 0;
    }
    free(positions);
    return status;
}
