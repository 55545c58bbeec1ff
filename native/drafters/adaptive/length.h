/* How many of the guesses to verify.
 *
 * A run of guesses ends at its first wrong one, where the model supplies the right token. That is
 * the same place however the run is cut into passes, so the best cut is the one that gets there
 * in the least expected time. With time[i] the time still needed once i guesses have held:
 *
 *     time[i] = the least, over k, of  pass[k + 1] + chance(the next k + 1 hold) * time[i + k + 1]
 *
 * It is k + 1 because a pass also yields the token after its draft. Nothing is assumed about the
 * shape of the curve, so steps and cliffs are handled like any other cost. */
#pragma once
#include <math.h>

#include "api/adaptive.h"
#include "drafters/history.h"

/* Looking two passes ahead is enough to tell whether stopping short of a cliff pays. */
enum { MAX_GUESSES = 2 * WB_ADAPTIVE_MAX_BATCH };

/* What a model that cannot roll back pays besides its passes. */
typedef struct {
    bool replays;
    int snapshots; /* a draft no longer than this is undone for nothing */
    float checkpoint_ms, restore_ms;
} rollback;

/* Choosing the best of many uncertain estimates favours the lucky ones, so a draft must repay this
 * much more than its measured extra cost. It keeps text with little copying from losing. */
#define CAUTION 0.07f

/* About half of all drafts are followed by a plain pass, which then pays for the change of size. */
static inline void price_drafts(float *prices, const float *pass_ms, int batches, float resize_ms) {
    prices[0] = pass_ms[0];
    for (int k = 1; k < batches; k++)
        prices[k] = pass_ms[k] + CAUTION * fmaxf(pass_ms[k] - pass_ms[0], 0) + resize_ms / 2;
}

/* How likely `count` guesses must be for any more to repay their cost, even if those all held. */
static inline float chance_to_go_on(const float *pass_ms, int count, int most) {
    float least = count < most ? 1 : 0;
    for (int k = count + 1; k <= most; k++) {
        float needed = (pass_ms[k] - pass_ms[count]) / ((float)(k - count) * pass_ms[0]);
        if (needed < least) least = needed;
    }
    return least;
}

/* `pass_ms[k]` is the cost of a pass with k drafted tokens, for k up to `most`. */
static inline int best_length(const float *chances, int count, const float *pass_ms, int most,
                              const rollback *undo) {
    float time[MAX_GUESSES + 1];
    int length = 0;
    time[count] = pass_ms[0];
    for (int i = count - 1; i >= 0; i--) {
        float held = 1, replay_ms = 0;
        for (int k = 0; k <= most && i + k <= count; k++) {
            float chance = i + k < count ? chances[i + k] : 0;
            float expected = pass_ms[k] + (chance > 0 ? held * chance * time[i + k + 1] : 0);
            if (undo->replays && k > undo->snapshots) expected += undo->checkpoint_ms + replay_ms;
            if (k == 0 || expected < time[i]) {
                time[i] = expected;
                length = k;
            }
            /* The second pass yields a token of its own, which is worth a plain pass. */
            if (k < most)
                replay_ms += held * (1 - chance) * (undo->restore_ms + pass_ms[k + 1] - pass_ms[0]);
            held *= chance;
        }
    }
    return length;
}
