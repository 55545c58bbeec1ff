/* The verify curve, learnt from the steps that the server takes anyway.
 *
 * The logarithm of a step's time is a sum of terms, which a Kalman filter estimates:
 *
 *     level    the machine's speed, which wanders by far more than neighbouring sizes differ
 *     resize   for a plain pass after a draft, which cannot reuse the compute graph
 *     steep    how much more or less than expected every drafted token adds
 *     rises    one for each half doubling of the pass, so that a size tells of its neighbours
 *     own      one for each size, since kernels make the curve jagged
 *     deeper   one for each doubling of the context, which steepens the curve
 *
 * A size is priced a little under its estimate while that is uncertain. So each is tried when it
 * might pay, and the curve reaches as far as drafts do. */
#pragma once
#include <math.h>

#include "api/serving.h"
#include "drafters/history.h"

enum { SIZES = WB_SERVING_LONGEST + 1, RISE_COUNT = 11, DEPTH_COUNT = 9, SHALLOW = 256 };
// clang-format off
enum {
    LEVEL, RESIZE, STEEP, RISES, DEEPER = RISES + RISE_COUNT, OWN = DEEPER + DEPTH_COUNT,
    TERMS = OWN + WB_SERVING_LONGEST,
};
// clang-format on

/* Standard deviations, in log time. */
#define TIMING_NOISE 0.08
#define LEVEL_DRIFT 0.015
#define SHAPE_DRIFT 0.001
#define UNSURE_LEVEL 0.14

typedef struct {
    double mean[TERMS], covariance[TERMS][TERMS];
    double slope;        /* before any timing, each drafted token adds this share of a pass */
    double optimism;     /* in standard deviations */
    int plain_steps;     /* since the last draft */
    double last_octaves; /* of the depth at the last timing */
} cost_model;

/* The terms that a step depends on, and by how much. */
typedef struct {
    int count, terms[4 + RISE_COUNT + DEPTH_COUNT];
    double amounts[4 + RISE_COUNT + DEPTH_COUNT];
} step_terms;

/* The rises are loose, since a dear second token says little of what the tenth costs. */
static inline double first_variance(int term) {
    double deviation = term == LEVEL    ? 10
                       : term == RESIZE ? 0.03
                       : term == STEEP  ? 0.6
                       : term == RISES  ? 0.3
                       : term < DEEPER  ? 0.2
                       : term < OWN     ? 0.1
                                        : 0.04;
    return deviation * deviation;
}

/* With more slots a pass is longer already, so a token adds a smaller share. There is also less
 * to gain, so no size is tried on the off chance. */
static inline void costs_start(cost_model *model, int slots) {
    model->slope = 0.3 / (1 + 0.3 * (slots - 1));
    model->optimism = slots > 1 ? 0 : 0.6;
    for (int term = 0; term < TERMS; term++) model->covariance[term][term] = first_variance(term);
}

static inline void depend(step_terms *x, int term, double amount) {
    x->terms[x->count] = term;
    x->amounts[x->count] = amount;
    x->count += amount > 0;
}

static inline double octaves_of(size_t depth) { return log2(fmax((double)depth / SHALLOW, 1)); }

/* What sets a pass with a draft apart from a plain one. */
static inline step_terms draft_terms(const cost_model *model, int drafted, double octaves) {
    step_terms x = {0};
    if (!drafted) return x;
    double doublings = log2(1 + drafted);
    depend(&x, STEEP, 1 - 1 / (1 + model->slope * drafted));
    depend(&x, RISES, 1);
    for (int i = 1; i < RISE_COUNT; i++) depend(&x, RISES + i, fmin(2 * doublings - 1 - i, 1));
    for (int i = 0; i < DEPTH_COUNT; i++)
        depend(&x, DEEPER + i, fmin(octaves - i, 1) * doublings / 3);
    depend(&x, OWN + drafted - 1, 1);
    return x;
}

static inline double expected_log(const cost_model *model, const step_terms *x, int drafted) {
    double sum = log1p(model->slope * drafted);
    for (int i = 0; i < x->count; i++) sum += x->amounts[i] * model->mean[x->terms[i]];
    return sum;
}

static inline double variance_of(const cost_model *model, const step_terms *x) {
    double sum = 0;
    for (int i = 0; i < x->count; i++)
        for (int j = 0; j < x->count; j++)
            sum += x->amounts[i] * x->amounts[j] * model->covariance[x->terms[i]][x->terms[j]];
    return fmax(sum, 0);
}

static inline void costs_observe(cost_model *model, int drafted, bool after_draft, size_t depth,
                                 double ms) {
    double octaves = octaves_of(depth), moved = 0.3 * (octaves - model->last_octaves);
    model->last_octaves = octaves;
    model->plain_steps = drafted ? 0 : (int)smaller(model->plain_steps + 1, 1000);
    model->covariance[LEVEL][LEVEL] += LEVEL_DRIFT * LEVEL_DRIFT + moved * moved;
    for (int term = LEVEL + 1; term < TERMS; term++)
        if (model->covariance[term][term] < first_variance(term))
            model->covariance[term][term] += SHAPE_DRIFT * SHAPE_DRIFT;

    step_terms x = draft_terms(model, drafted, octaves);
    depend(&x, LEVEL, 1);
    depend(&x, RESIZE, after_draft && !drafted);
    double error = log(ms) - expected_log(model, &x, drafted), shared[TERMS] = {0};
    for (int i = 0; i < x.count; i++)
        for (int term = 0; term < TERMS; term++)
            shared[term] += x.amounts[i] * model->covariance[x.terms[i]][term];
    /* A stall, or a GPU compiling a kernel, is no cost of this size: the further out a timing is,
     * the less it counts. If the next are as far out, it is the level that has moved. */
    double usual = variance_of(model, &x) + TIMING_NOISE * TIMING_NOISE;
    double spread = fmax(usual, error * error / 2);
    for (int i = 0; i < TERMS; i++) {
        model->mean[i] += shared[i] * error / spread;
        for (int j = 0; j < TERMS; j++) model->covariance[i][j] -= shared[i] * shared[j] / spread;
    }
    model->covariance[LEVEL][LEVEL] += fmin(spread - usual, 0.1) / 10;
}

/* Drafts alone cannot tell whether they are dear or the machine is slow. */
static inline bool needs_plain_step(const cost_model *model) {
    return model->covariance[LEVEL][LEVEL] > UNSURE_LEVEL * UNSURE_LEVEL;
}

static inline double plain_ms(const cost_model *model) { return exp(model->mean[LEVEL]); }
static inline float resize_share(const cost_model *model) {
    return (float)fmax(expm1(model->mean[RESIZE]), 0);
}

/* `passes[k]` is a step with k drafted tokens, as a multiple of a plain one. */
static inline void costs_curve(const cost_model *model, size_t depth, float passes[SIZES]) {
    /* Drafts that once seemed too dear would otherwise never be timed again. */
    double optimism = model->optimism + model->plain_steps / 100.0, octaves = octaves_of(depth);
    for (int k = 0; k < SIZES; k++) {
        step_terms x = draft_terms(model, k, octaves);
        double hopeful = expected_log(model, &x, k) - optimism * sqrt(variance_of(model, &x));
        passes[k] = (float)exp(fmax(hopeful, 0));
    }
}
