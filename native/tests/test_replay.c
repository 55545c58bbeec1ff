/* Two settings replay from one index, cold and warm, with each allocation failing in turn. */
#include "api/drafters.h"
#include "api/replay.h"
#include "api/stages.h"
#include "api/suffix.h"
#include "tests/check.h"

enum { BATCHES = 9, PROMPT = 40, ANSWER = 30, REQUESTS = 2 };

static wb_job job;

static wb_status play(wb_drafter *leader, const wb_drafter *other, int isolated) {
    static const double depths[] = {50}, pass_ms[BATCHES] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
    /* The second request goes on from the first. */
    static const wb_transcript transcripts[REQUESTS] = {
        {0, 0, PROMPT, ANSWER, ANSWER},
        {PROMPT + ANSWER, PROMPT + ANSWER, PROMPT + ANSWER, ANSWER, 2 * ANSWER},
    };
    int32_t tokens[PROMPT + 2 * ANSWER], text[PROMPT + 2 * ANSWER];
    for (int i = 0; i < PROMPT + 2 * ANSWER; i++) tokens[i] = i % 11;
    wb_score scores[2][REQUESTS] = {0};
    wb_scored_step steps[REQUESTS * (ANSWER - 1)] = {0};
    wb_player players[] = {{NULL, BATCHES - 1, scores[0], steps}, {other, 1, scores[1], NULL}};
    wb_playback replay = {transcripts, tokens, text, .isolated = isolated};
    replay.curve = (wb_curve){BATCHES, 1, .depths = depths, .pass_ms = pass_ms};
    TRY(wb_replay_play(&replay, REQUESTS, leader, players, 2, &job));
    CHECK(replay.next == REQUESTS && steps[0].emitted == BATCHES);
    for (int i = 0; i < REQUESTS; i++) {
        CHECK(scores[0][i].tokens == ANSWER - 1 && scores[0][i].steps == 4);
        CHECK(scores[1][i].tokens == ANSWER - 1 && scores[1][i].passes_ms == 15);
    }
    return WB_OK;
}

static wb_status two_settings(void *isolated) {
    wb_drafter *leader = NULL, *other = NULL;
    wb_status status = wb_suffix_new(&(wb_suffix_settings){24, 1, 0, 0.1f, 9}, &leader, &job);
    if (!status) status = wb_suffix_new(&(wb_suffix_settings){24, 2, 0, 0, 9}, &other, &job);
    if (!status) status = play(leader, other, *(int *)isolated);
    wb_drafter_free(leader);
    wb_drafter_free(other);
    return status;
}

enum { KINDS = 8, CALLS = 6, NEW = 150 };

static wb_status make(int kind, wb_drafter **out) {
    static const wb_limits limits = {{{1, 50}, {1, 50}, {1, 50}, {1, 50}}, {{1, 50}}, {1, 50}};
    switch (kind) {
        case 0:
            return wb_ngram_simple_new(2, 8, out, &job);
        case 1:
            return wb_ngram_map_k_new(2, 8, out, &job);
        case 2:
            return wb_ngram_map_k4v_new(4, 3, 1, out, &job);
        case 3:
            return wb_ngram_mod_new(2, 0, 8, out, &job);
        case 4:
            return wb_prompt_lookup_new(1, 6, NULL, 0, out, &job);
        case 5:
            return wb_sam_new(1, 2, out, &job);
        case 6:
            return wb_suffix_new(&(wb_suffix_settings){24, 1, 0, 0.1f, 2}, out, &job);
        default:
            return wb_stage_open("tuned", &limits, NULL, NULL, out, &job);
    }
}

/* Each request repeats the one before, but for the last 40 tokens. */
static wb_status resuming(void *which) {
    static const double depths[] = {50}, pass_ms[BATCHES] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
    wb_transcript transcripts[CALLS];
    int32_t tokens[CALLS * NEW], text[CALLS * NEW];
    uint64_t state = 1;
    for (int i = 0; i < CALLS * NEW; i++) tokens[i] = (int32_t)random_below(&state, 4);
    for (int i = 0, kept = 0; i < CALLS; i++, kept += NEW - 40)
        transcripts[i] = (wb_transcript){i * NEW, kept, kept + NEW - 60, 60, 60};
    wb_score scores[CALLS] = {0};
    wb_playback replay = {transcripts, tokens, text, .isolated = *(int *)which % 2};
    replay.curve = (wb_curve){BATCHES, 1, .depths = depths, .pass_ms = pass_ms};
    wb_drafter *drafter = NULL;
    wb_status status = make(*(int *)which / 2, &drafter);
    wb_player player = {NULL, BATCHES - 1, scores, NULL};
    if (!status) status = wb_replay_play(&replay, CALLS, drafter, &player, 1, &job);
    wb_drafter_free(drafter);
    CHECK(status || (scores[CALLS - 1].tokens == 59 && scores[0].drafted > 0));
    return status;
}

int main(void) {
    for (int which = 0; which < 2 * KINDS; which++) sweep_allocations(resuming, &which);
    for (int isolated = 0; isolated < 2; isolated++) sweep_allocations(two_settings, &isolated);
    return 0;
}
