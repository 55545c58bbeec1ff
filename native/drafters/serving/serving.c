/* Gives each request a drafter, times the steps (costs.h), and decides between our draft and that
 * of a draft model or head (rival.h). */
#include "api/serving.h"

#include "drafters/adaptive/adaptive.h"
#include "drafters/serving/rival.h"

/* A pass for several slots costs otherwise than a draft of as many tokens, so each number of slots
 * up to this one has a curve of its own. */
enum { CROWDS = 8, RECOGNISED_BY = 16 };

/* A request takes the first free seat and not that of its slot. So one client, whichever slots it
 * is given, always meets the same history. */
typedef struct {
    wb_drafter *drafter;
    bool taken;
} seat;

typedef struct {
    seat *seat; /* NULL before the request's first draft, or after a failure */
    bool failed;
    size_t known;                  /* tokens that its drafter has had */
    int32_t latest[RECOGNISED_BY]; /* the last of those */
    offer offer;
    int planned;    /* tokens that this step is expected to verify */
    bool is_rivals; /* the rival was told to draft in this step */
    rival_draft theirs;
    float spent; /* on this step, as a multiple of a plain one */
} slot;

typedef struct {
    int slots, drafted, longest_of_rival, passes, tokens;
    size_t depth;
    double began_ms, drafted_ms;
    bool after_draft, spoilt;
} step;

struct wb_serving {
    wb_serving_setup setup;
    wb_adaptive_primer *primer;
    wb_drafter *first;
    bool keep_curve;
    cost_model costs[CROWDS];
    float passes[SIZES]; /* of this step */
    step step;
    rival rival;
    seat *seats;
    slot slots[];
};

wb_status wb_serving_new(const wb_serving_setup *setup, wb_drafter *first,
                         wb_adaptive_primer *primer, int keep_curve, wb_serving **out,
                         wb_job *job) {
    TRY(history_check("the number of slots", setup->slots, 1, 1 << 16, job));
    wb_serving *s = wb_calloc(1, sizeof *s + setup->slots * (sizeof(slot) + sizeof(seat)));
    if (!s) return WB_NO_MEMORY;
    s->setup = *setup;
    s->primer = primer;
    s->first = first;
    s->keep_curve = keep_curve;
    s->rival = new_rival();
    s->seats = (seat *)(s->slots + setup->slots);
    for (int i = 0; i < CROWDS; i++) costs_start(&s->costs[i], i + 1);
    *out = s;
    return WB_OK;
}

void wb_serving_free(wb_serving *s) {
    if (!s) return;
    for (int i = 0; i < s->setup.slots; i++) wb_drafter_free(s->seats[i].drafter);
    wb_drafter_free(s->first);
    wb_adaptive_primer_free(s->primer);
    free(s);
}

size_t wb_serving_bytes(const wb_serving *s) {
    size_t bytes = sizeof *s + wb_drafter_bytes(s->first);
    for (const seat *one = s->seats; one < s->seats + s->setup.slots; one++)
        bytes += sizeof(slot) + (one->drafter ? wb_drafter_bytes(one->drafter) : 0);
    return bytes;
}

static cost_model *costs_for(wb_serving *s, int slots) {
    return &s->costs[smaller(slots, CROWDS) - 1];
}

/* Only a step of one pass, with nobody's prompt in it, tells what its size costs. */
static void learn_from(wb_serving *s, const step *last, double now_ms) {
    double ms = now_ms - last->drafted_ms;
    if (!last->slots || last->spoilt || last->passes != 1 || !(ms > 0) || last->drafted >= SIZES ||
        last->tokens != last->slots + last->drafted)
        return;
    cost_model *costs = costs_for(s, last->slots);
    costs_observe(costs, last->drafted, last->after_draft, last->depth, ms);
    double effort = (last->drafted_ms - last->began_ms) / plain_ms(costs);
    if (last->longest_of_rival)
        note_effort(&s->rival, (float)effort / (s->rival.stepwise ? last->longest_of_rival : 1));
}

void wb_serving_begin_step(wb_serving *s, int slots, size_t depth, double now_ms) {
    step last = s->step;
    learn_from(s, &last, now_ms);
    s->step = (step){slots, .depth = depth, .began_ms = now_ms, .after_draft = last.drafted > 0};
    /* A plain step changes little but the level. */
    if (slots && (last.drafted || last.spoilt || slots != last.slots || depth % 16 < (size_t)slots))
        costs_curve(costs_for(s, slots), depth, s->passes);
}

void wb_serving_passed(wb_serving *s, int tokens) {
    s->step.passes++;
    s->step.tokens += tokens;
}

/* A slot bears all that its draft adds, since that delays every slot. A token saves it a little
 * less than its share of the plain pass, which goes on for the others when it has finished. */
static void make_offer(wb_serving *s, offer *o, int room) {
    int before = (int)smaller(s->step.drafted, WB_SERVING_LONGEST);
    long left = smaller(WB_SERVING_LONGEST, s->setup.largest_pass - s->step.slots) - before;
    o->most = (int)larger(smaller(room, left), 0);
    o->undo = (rollback){.replays = s->setup.replays, .snapshots = s->setup.snapshots};
    if (!s->keep_curve && s->step.after_draft && needs_plain_step(costs_for(s, s->step.slots)))
        o->most = 0;
    float own[SIZES], share = s->step.slots == 1 ? 1 : 0.8f / (float)s->step.slots;
    for (int k = 0; k <= o->most; k++)
        own[k] = share + fmaxf(s->passes[before + k] - s->passes[before], 0);
    float resize = before ? 0 : resize_share(costs_for(s, s->step.slots));
    price_drafts(o->passes, own, o->most + 1, resize);
}

static size_t latest_bytes(const slot *one) {
    return smaller((long)one->known, RECOGNISED_BY) * sizeof *one->latest;
}

/* False once the server has shifted the context, or made any other change but to add. */
static bool goes_on(const slot *one, const wb_slot_text *text) {
    size_t bytes = latest_bytes(one);
    return text->count >= one->known &&
           !memcmp((const char *)(text->tokens + one->known) - bytes, one->latest, bytes);
}

static wb_status catch_up(slot *one, const int32_t *tokens, size_t count, wb_job *job) {
    TRY(wb_drafter_append(one->seat->drafter, tokens + one->known, count - one->known, job));
    one->known = count;
    memcpy(one->latest, (const char *)(tokens + count) - latest_bytes(one), latest_bytes(one));
    return WB_OK;
}

static wb_status follow(wb_serving *s, slot *one, const wb_slot_text *text, wb_job *job) {
    if (!one->seat) {
        for (one->seat = s->seats; one->seat->taken;) one->seat++;
        one->seat->taken = true;
        if (!one->seat->drafter && !(one->seat->drafter = adaptive_beside(s->first)))
            return WB_NO_MEMORY;
    } else if (!goes_on(one, text)) {
        one->known = 0;
        TRY(wb_drafter_merge(one->seat->drafter, job));
    } else if (s->setup.rival) {
        int came = (int)(text->count - one->known);
        judge_rival(&s->rival, &one->theirs, text->tokens + one->known, came);
        note_step(&s->rival, one->spent, came);
    }
    return catch_up(one, text->tokens, text->count, job);
}

/* The rival drafts for all slots at once, so they share its effort. */
static float effort_of(const wb_serving *s) { return s->rival.effort / (float)s->step.slots; }

static wb_status plan_beside_rival(wb_serving *s, slot *one, wb_plan *plan, wb_job *job) {
    const rival *r = &s->rival;
    float chances[WB_SERVING_LONGEST], ours[SIZES], theirs[SIZES], held = 1;
    int count, most = (int)smaller(s->setup.rival, one->offer.most);
    TRY(wb_adaptive_guesses(one->seat->drafter, plan->draft, chances, one->offer.most, &count,
                            job));
    for (int i = 0; i < most; i++) {
        one->theirs.ours[i] = held *= i < count ? chances[i] : 0;
        one->theirs.chances[i] = usual_chance(r, held);
    }
    savings(r, &one->offer, chances, count, ours);
    savings(r, &one->offer, one->theirs.chances, most, theirs);
    int our_best = most_saving(ours, 0, count, 0, 0);
    int their_best = most_saving(theirs, 0, most, 0, r->stepwise ? effort_of(s) : 0);
    one->is_rivals = theirs[their_best] - (r->stepwise ? 0 : effort_of(s)) > ours[our_best];
    one->planned = one->is_rivals ? their_best : our_best;
    plan->length = one->is_rivals ? 0 : our_best;
    /* Alone in the pass, a rival that says how sure it is may go further than was expected. */
    plan->theirs = !one->is_rivals ? 0 : r->stepwise && s->step.slots == 1 ? most : their_best;
    one->offer.most = plan->theirs;
    return WB_OK;
}

static wb_status make_plan(wb_serving *s, slot *one, const wb_slot_text *text, wb_plan *plan,
                           wb_job *job) {
    TRY(follow(s, one, text, job));
    one->theirs.length = one->theirs.heard = 0;
    if (s->setup.rival) return plan_beside_rival(s, one, plan, job);
    wb_drafter *drafter = one->seat->drafter;
    if (!s->keep_curve) adaptive_set_prices(drafter, one->offer.passes, one->offer.most + 1);
    TRY(wb_drafter_draft(drafter, plan->draft, one->offer.most, &plan->length, job));
    one->planned = plan->length;
    return WB_OK;
}

/* A drafter that failed half-way cannot be trusted. What all of them have learnt stays. */
static void leave_seat(slot *one, wb_status status) {
    if (status != WB_OK) {
        wb_drafter_free(one->seat->drafter);
        one->seat->drafter = NULL;
    }
    one->seat->taken = false;
    one->seat = NULL;
}

wb_status wb_serving_draft(wb_serving *s, const wb_slot_text *text, int room, wb_plan *plan,
                           wb_job *job) {
    slot *one = &s->slots[text->slot];
    make_offer(s, &one->offer, room);
    plan->length = one->planned = 0;
    plan->theirs = s->setup.rival ? 0 : one->offer.most;
    one->is_rivals = false;
    wb_status status = one->failed ? WB_OK : make_plan(s, one, text, plan, job);
    if (status != WB_OK) {
        if (status == WB_NO_MEMORY) wb_fail(job, status, "out of memory");
        leave_seat(one, status);
        one->failed = true;
        plan->length = 0;
    }
    s->step.drafted += one->planned;
    return status;
}

/* The best length for the rival's draft, of those from one less than it has made up to `most`. */
static int rivals_length(const wb_serving *s, const slot *one, int most) {
    float saved[SIZES];
    int made = one->theirs.heard;
    savings(&s->rival, &one->offer, one->theirs.chances, most, saved);
    return most_saving(saved, made - 1, most, made, effort_of(s));
}

int wb_serving_go_on(wb_serving *s, int id, float confidence) {
    slot *one = &s->slots[id];
    if (!one->is_rivals || one->theirs.heard >= one->offer.most) return false;
    s->rival.stepwise = true;
    hear_confidence(&s->rival, &one->theirs, confidence);
    return rivals_length(s, one, one->offer.most) > one->theirs.heard;
}

int wb_serving_drafted(wb_serving *s, int id, const int32_t *draft, int length, double now_ms) {
    slot *one = &s->slots[id];
    int made = one->is_rivals ? (int)smaller(length, one->offer.most) : 0;
    if (made) {
        memcpy(one->theirs.tokens, draft, made * sizeof *draft);
        one->theirs.length = made;
        s->step.longest_of_rival = (int)larger(s->step.longest_of_rival, made);
        /* Only the last token may be dropped. Its confidence was known before it was drawn, so a
         * draft that is verified by rejection sampling stays fair. */
        length = made == one->theirs.heard ? rivals_length(s, one, made) : made;
    }
    if (s->setup.rival) {
        float effort = effort_of(s) * (float)(s->rival.stepwise ? made : made > 0);
        const float *passes = one->offer.passes;
        one->spent = (passes[made ? length : one->planned] + effort) / passes[0];
    }
    s->step.drafted += length - one->planned;
    s->step.drafted_ms = now_ms;
    return length;
}

static wb_status finish(slot *one, const wb_slot_text *text, bool at_end_token, wb_job *job) {
    if (goes_on(one, text) && text->count > one->known) {
        size_t last = at_end_token ? one->known : text->count - 1;
        while (text->tokens[last] != text->tokens[text->count - 1]) last++;
        TRY(catch_up(one, text->tokens, last + 1, job));
    }
    return wb_drafter_merge(one->seat->drafter, job);
}

void wb_serving_end(wb_serving *s, const wb_slot_text *text, int at_end_token) {
    slot *one = &s->slots[text->slot];
    if (one->seat) leave_seat(one, finish(one, text, at_end_token, &(wb_job){0}));
    *one = (slot){0};
    s->step.spoilt = true;
}
