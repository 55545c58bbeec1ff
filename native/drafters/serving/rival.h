/* What a draft model or a head is worth, step by step.
 *
 * Its draft takes time to make, and ours does not. So the two are compared by what each is
 * expected to save: the tokens that it adds, at what a token has lately cost, less its own cost.
 * All times are multiples of a plain step. */
#pragma once
#include "drafters/adaptive/length.h"
#include "drafters/serving/costs.h"

enum { CONFIDENCES = 10 };
#define HOPED_BEYOND 0.6f

typedef struct {
    float beyond; /* of the tokens that we would miss, the share that it has lately got right */
    float hits[CONFIDENCES], tries[CONFIDENCES]; /* by its own confidence */
    bool stepwise;       /* it drafts a token at a time; others make a whole block at once */
    float effort;        /* for a token, or for a block */
    float spent, gained; /* moving averages of the time and the tokens of a step */
} rival;

/* One draft of the rival's. */
typedef struct {
    int length, heard; /* its tokens, and those of them whose confidence we know */
    int32_t tokens[WB_SERVING_LONGEST];
    float ours[WB_SERVING_LONGEST]; /* the chance that we would have got this far and been right */
    float chances[WB_SERVING_LONGEST]; /* of each token, if those before it hold */
    uint8_t confidences[WB_SERVING_LONGEST];
} rival_draft;

/* What a slot pays for a draft of k tokens, up to `most`. */
typedef struct {
    float passes[SIZES];
    int most;
    rollback undo;
} offer;

static inline rival new_rival(void) {
    return (rival){.beyond = HOPED_BEYOND, .spent = 1, .gained = 1};
}

static inline float usual_chance(const rival *r, float ours) {
    return fmaxf(ours + (1 - ours) * r->beyond, 0);
}

/* `saved[k]` is what verifying the first k of these tokens is expected to save. */
static inline void savings(const rival *r, const offer *o, const float *chances, int count,
                           float saved[SIZES]) {
    float token = fminf(r->spent / r->gained, 1) * o->passes[0];
    float held = 1, tokens = 0, second_pass = 0;
    saved[0] = 0;
    for (int k = 1; k <= count; k++) {
        second_pass += held * (1 - chances[k - 1]) * (o->passes[k] - token);
        tokens += held *= chances[k - 1];
        saved[k] = tokens * token - (o->passes[k] - o->passes[0]);
        if (o->undo.replays && k > o->undo.snapshots) saved[k] -= second_pass;
    }
}

/* The best length from `least` to `most`, when each token after the first `made` costs `effort`. */
static inline int most_saving(float saved[SIZES], int least, int most, int made, float effort) {
    int best = least;
    for (int k = least + 1; k <= most; k++) {
        if (k > made) saved[k] -= effort * (float)(k - made);
        if (saved[k] > saved[best]) best = k;
    }
    return best;
}

static inline void hear_confidence(const rival *r, rival_draft *draft, float confidence) {
    int bin = (int)fminf(fmaxf(confidence * CONFIDENCES, 0), CONFIDENCES - 1);
    float at_face_value = ((float)bin + 0.5f) / CONFIDENCES;
    draft->confidences[draft->heard] = (uint8_t)bin;
    draft->chances[draft->heard++] = (r->hits[bin] + 4 * at_face_value) / (r->tries[bin] + 4);
}

/* `came` are the tokens that the model chose after that draft was made. */
static inline void judge_rival(rival *r, const rival_draft *draft, const int32_t *came, int count) {
    /* Unasked, it can show no improvement, so it slowly earns another try. */
    if (!draft->length && r->beyond < HOPED_BEYOND)
        r->beyond += 0.001f * (HOPED_BEYOND - r->beyond);
    for (int i = 0; i < draft->length && i < count; i++) {
        float hit = draft->tokens[i] == came[i];
        r->beyond = fminf(r->beyond + 0.02f * (hit - usual_chance(r, draft->ours[i])), 0.98f);
        if (i < draft->heard) {
            int bin = draft->confidences[i];
            r->hits[bin] = 0.99f * r->hits[bin] + hit;
            r->tries[bin] = 0.99f * r->tries[bin] + 1;
        }
        if (!hit) break;
    }
}

static inline void note_step(rival *r, float spent, int tokens) {
    r->spent += 0.02f * (spent - r->spent);
    r->gained += 0.02f * ((float)tokens - r->gained);
}

/* A stall may no more than double the estimate, and the first timing only halves the way. */
static inline void note_effort(rival *r, float effort) {
    if (r->effort == 0) r->effort = fminf(effort, 0.2f);
    r->effort += 0.1f * (fminf(effort, 2 * r->effort) - r->effort);
}
