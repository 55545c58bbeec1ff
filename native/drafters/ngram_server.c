/* A llama-server that stays up and gets one request after another.
 *
 * Its types are asked in a fixed order. The first draft wins, and only the winner hears how it
 * fared. Each slot has its own map-k, map-k4v and ngram-cache, and all share one ngram-mod. */
#include "drafters/ngram_server.h"

#include "stage.h"

enum { SIMPLE, MAP_K, MAP_K4V, MOD, CACHE, TYPES };

typedef struct {
    wb_drafter *types[TYPES]; /* NULL if left out; only the first slot has SIMPLE and MOD */
    long counted;             /* tokens of the history that CACHE has had */
    long last_used;
} slot;

typedef struct {
    history history; /* past its length lies what is left of the last request */
    long last_length, common_start, requests;
    bool older;
    int slot_count, current, cache_draft;
    wb_drafter *winner;
    slot slots[WB_MAX_SLOTS];
} server;

static wb_drafter *member(const server *d, int type) {
    return d->slots[type == SIMPLE || type == MOD ? 0 : d->current].types[type];
}

/* A request stays in the last slot if over a tenth of its prompt repeats the start of that slot's
 * text, as a chat's next turn or a long system prompt does. The other slots have been cleared of
 * their text, so failing that it goes to the one that has waited longest. */
static int choose_slot(const server *d) {
    long prompt = d->history.length - 1;
    if (10 * smaller(d->common_start, prompt) > prompt) return d->current;
    int oldest = 0;
    for (int i = 1; i < d->slot_count; i++)
        if (d->slots[i].last_used < d->slots[oldest].last_used) oldest = i;
    return oldest;
}

static wb_status catch_up_members(server *d) {
    for (int type = 0; type < CACHE; type++) {
        wb_drafter *behind = member(d, type);
        if (!behind) continue;
        long held = ((history *)behind)->length;
        TRY(history_append(behind, d->history.tokens + held, d->history.length - held));
    }
    return WB_OK;
}

static wb_status append(wb_drafter *self, const int32_t *tokens, size_t count) {
    server *d = (server *)self;
    long start = d->history.length, end = smaller(start + (long)count, d->last_length);
    while (d->common_start >= start && d->common_start < end &&
           d->history.tokens[d->common_start] == tokens[d->common_start - start])
        d->common_start++;
    TRY(history_append(self, tokens, count));
    return d->history.begun ? catch_up_members(d) : WB_OK;
}

static wb_status jump(wb_drafter *cache, const int32_t *end, int count) {
    return ((const wb_stage *)cache->ops)->jump(cache, end, count);
}

static wb_status begin_request(server *d) {
    d->current = choose_slot(d);
    d->slots[d->current].last_used = ++d->requests;
    TRY(catch_up_members(d));
    d->history.begun = true;
    for (int type = MAP_K; type <= MAP_K4V; type++)
        if (member(d, type)) ngram_map_begin(member(d, type), d->older);
    if (member(d, MOD)) ngram_mod_begin(member(d, MOD), d->older, d->current);
    if (!member(d, CACHE) || d->older) return WB_OK;
    d->slots[d->current].counted = 0;
    return jump(member(d, CACHE), NULL, 0);
}

/* ngram-cache counts only when it is asked for a draft, and never clears its counts. Build 9222
 * skips as many tokens as the slot's longest text had, and counts each step's new tokens as a
 * text of their own, so that it learns next to nothing from an answer. */
static wb_status update_cache(server *d) {
    wb_drafter *cache = member(d, CACHE);
    long *counted = &d->slots[d->current].counted, length = d->history.length;
    if (*counted < length) {
        if (d->older) TRY(jump(cache, NULL, 0));
        TRY(cache->ops->append(cache, d->history.tokens + *counted, length - *counted));
        *counted = length;
    }
    int known = (int)smaller(length, WB_MAX_NGRAM);
    return d->older ? jump(cache, d->history.tokens + length - known, known) : WB_OK;
}

static int draft_tokens(wb_drafter *self, int32_t *draft, int most) {
    server *d = (server *)self;
    d->winner = NULL;
    if (!d->history.length || !most) return no_draft(&d->history, "there is nothing to draft");
    self->broken = !d->history.begun && begin_request(d) != WB_OK;
    int length = 0;
    for (int type = 0; type < TYPES && !length && !self->broken; type++) {
        wb_drafter *asked = member(d, type);
        if (!asked) continue;
        if (type == CACHE) {
            self->broken = update_cache(d) != WB_OK;
            if (self->broken) break;
            length = asked->ops->draft(asked, draft, (int)smaller(most, d->cache_draft));
            d->history.reason = length == smaller(most, d->cache_draft)
                                    ? "the draft reached the longest allowed"
                                    : "no follower passes ngram-cache's limits";
        } else {
            length = asked->ops->draft(asked, draft, most);
            d->history.reason = wb_drafter_reason(asked);
        }
        if (length > 0) d->winner = asked;
    }
    return self->broken ? -1 : length;
}

static void note_accepted(wb_drafter *self, int accepted) {
    server *d = (server *)self;
    if (d->winner) wb_drafter_accepted(d->winner, accepted);
    d->winner = NULL;
}

static wb_status end_request(wb_drafter *self, wb_job *job) {
    server *d = (server *)self;
    if (!d->history.length) return WB_OK;
    if (!d->history.begun) TRY(begin_request(d));
    for (int type = 0; type < CACHE; type++)
        if (member(d, type)) TRY(member(d, type)->ops->merge(member(d, type), job));
    d->last_length = d->history.length - 1; /* the model never reads the last token */
    d->common_start = 0;
    d->winner = NULL;
    return history_merge(self, job);
}

/* Over half of the new prompt is kept, so the request stays in its slot. */
static bool resume(wb_drafter *self, size_t kept, bool cold) {
    server *d = (server *)self;
    if (cold || !d->history.begun) return false;
    for (int type = 0; type < CACHE; type++) {
        wb_drafter *one = member(d, type);
        if (one && !one->ops->resume(one, kept, false)) one->ops->merge(one, NULL);
        self->broken |= one && one->broken;
    }
    d->last_length = d->history.length - 1;
    d->common_start = (long)kept;
    d->winner = NULL;
    history_keep(&d->history, kept);
    return true;
}

static size_t count_bytes(const wb_drafter *self) {
    const server *d = (const server *)self;
    size_t bytes = history_bytes(self);
    for (int i = 0; i < d->slot_count; i++)
        for (int type = 0; type < TYPES; type++)
            if (d->slots[i].types[type]) bytes += wb_drafter_bytes(d->slots[i].types[type]);
    return bytes;
}

static void destroy(wb_drafter *self) {
    server *d = (server *)self;
    for (int i = 0; i < d->slot_count; i++)
        for (int type = 0; type < TYPES; type++) wb_drafter_free(d->slots[i].types[type]);
    history_destroy(self);
}

static const wb_drafter_ops OPS = {
    .append = append,
    .draft = draft_tokens,
    .accepted = note_accepted,
    .merge = end_request,
    .bytes = count_bytes,
    .destroy = destroy,
    .resume = resume,
};

static bool is_given(const int *settings) { return settings[0] || settings[1]; }

static wb_status fill_slots(server *d, const wb_server_settings *given, wb_job *job) {
    const int *simple = given->simple, *k = given->map_k, *k4v = given->map_k4v, *mod = given->mod;
    wb_drafter **types = d->slots[0].types;
    if (is_given(simple)) TRY(wb_ngram_simple_new(simple[0], simple[1], &types[SIMPLE], job));
    if (is_given(mod)) TRY(wb_ngram_mod_new(mod[0], mod[1], mod[2], &types[MOD], job));
    for (int i = 0; i < d->slot_count; i++) {
        types = d->slots[i].types;
        if (is_given(k)) TRY(wb_ngram_map_k_new(k[0], k[1], &types[MAP_K], job));
        if (is_given(k4v)) TRY(wb_ngram_map_k4v_new(k4v[0], k4v[1], k4v[2], &types[MAP_K4V], job));
    }
    return WB_OK;
}

wb_status wb_server_new(const wb_server_settings *settings, wb_drafter **out, wb_job *job) {
    TRY(history_check("slots", settings->slots, 1, WB_MAX_SLOTS, job));
    server *d = history_new(sizeof *d, &OPS);
    if (!d) return WB_NO_MEMORY;
    d->slot_count = settings->slots;
    d->older = settings->older;
    wb_status status = fill_slots(d, settings, job);
    if (status == WB_OK)
        *out = &d->history.base;
    else
        destroy(&d->history.base);
    return status;
}

wb_status wb_server_add_cache(wb_drafter *self, int most, const char *stage,
                              const wb_limits *limits, const char *static_path, const char *format,
                              const char *dynamic_path, wb_job *job) {
    server *d = (server *)self;
    if (self->ops != &OPS || d->requests || d->cache_draft)
        return wb_fail(job, WB_BAD_INPUT, "ngram-cache can be added only to a new server");
    TRY(history_check("draft", most, 1, WB_MAX_DRAFT, job));
    d->cache_draft = most;
    self->broken = true; /* until every slot has it */
    for (int i = 0; i < d->slot_count; i++) {
        wb_drafter **cache = &d->slots[i].types[CACHE];
        TRY(wb_stage_open(stage, limits, static_path, format, cache, job));
        if (dynamic_path) TRY(wb_stage_load_dynamic(*cache, dynamic_path, job));
    }
    self->broken = false;
    return WB_OK;
}
