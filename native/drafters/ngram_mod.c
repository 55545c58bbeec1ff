/* llama.cpp's ngram-mod: one table from the hash of n tokens to the token that last followed
 * them. No key is stored, so a collision is a wrong guess and nothing worse. The table outlives
 * a request, and is emptied when it fills up or its drafts keep failing. */
#include "base/heap.h"
#include "drafters/ngram_server.h"
#include "drafters/sparse_table.h"

enum { CELLS = 1 << 22, LEARNING_LAG = 32 };
/* A cell holds a token plus one, so that 0 is empty. Above that it says which text taught it. */
enum { TOKEN_BITS = 22, TOKEN_MASK = (1 << TOKEN_BITS) - 1, TEXTS = 1 << (32 - TOKEN_BITS) };
#define MULTIPLIER 6364136223846793005u

typedef struct {
    history history;
    int n, n_min, n_max;
    uint64_t oldest_weight; /* MULTIPLIER to the n: what a token weighs as it leaves the key */
    long learnt_up_to;
    bool older;
    int last_length, slot;
    int poor_drafts[WB_MAX_SLOTS]; /* in a row; a server's slots share all the rest */
    sparse_table cells;
    uint32_t used, text;
    bool due_to_empty;
    /* The rest lets a replay take back the end of a text, when the next request repeats it. */
    uint32_t *overwritten; /* what each position's cell held before */
    uint32_t *leftovers;   /* cells that were taught by an end that has been taken back */
    size_t overwritten_capacity, leftover_count, leftover_capacity;
    bool resumed, holds_whole_text;
    bool only_this_text; /* the table holds the history up to `learnt_up_to`, and the leftovers */
} ngram_mod;

static uint64_t hash_at(const ngram_mod *d, long position) {
    uint64_t hash = 0;
    for (int i = 0; i < d->n; i++)
        hash = hash * MULTIPLIER + (uint64_t)d->history.tokens[position + i];
    return hash;
}

/* From the hash at `position` to the hash at the next one. */
static uint64_t slide(const ngram_mod *d, uint64_t hash, long position) {
    const int32_t *key = d->history.tokens + position;
    return hash * MULTIPLIER + (uint64_t)key[d->n] - (uint64_t)key[0] * d->oldest_weight;
}

/* Learns every follower but the newest token. */
static void catch_up(ngram_mod *d) {
    long end = d->history.length - 1 - d->n;
    if (end <= d->learnt_up_to) return;
    bool fits = heap_reserve(&d->overwritten, &d->overwritten_capacity, end, sizeof(uint32_t));
    uint64_t hash = hash_at(d, d->learnt_up_to);
    for (long position = d->learnt_up_to; position < end; position++) {
        uint32_t *cell = fits ? sparse_cell(&d->cells, hash % CELLS) : NULL;
        if (!cell) {
            d->history.base.broken = true;
            return;
        }
        d->used += !(d->overwritten[position] = *cell);
        *cell = d->text << TOKEN_BITS | ((uint32_t)d->history.tokens[position + d->n] + 1);
        hash = slide(d, hash, position);
    }
    d->learnt_up_to = end;
}

static bool is_current(const ngram_mod *d, uint32_t cell) {
    return cell && cell >> TOKEN_BITS == d->text;
}

/* The history will be learnt from its start. Text 0 stands for any that is past. */
static void begin_text(ngram_mod *d) {
    if (++d->text == TEXTS) {
        for (uint32_t i = 0; i < d->cells.capacity; i++) d->cells.entries[i].value &= TOKEN_MASK;
        d->text = 1;
    }
    d->learnt_up_to = 0;
    d->leftover_count = 0;
    d->only_this_text = d->used == 0;
    d->holds_whole_text = true;
}

static void start_again(ngram_mod *d) {
    sparse_clear(&d->cells);
    d->used = d->text = 0;
    d->due_to_empty = false;
    begin_text(d);
}

static void drop_leftovers(ngram_mod *d) {
    while (d->leftover_count) {
        uint32_t *cell = &sparse_find(&d->cells, d->leftovers[--d->leftover_count])->value;
        if (!*cell || is_current(d, *cell)) continue;
        *cell = 0;
        d->used--;
    }
}

/* An emptied table learns the whole history again at the next draft. If it held little else,
 * catching up gives the same table, in time that does not grow with the history. */
static void empty_and_relearn(ngram_mod *d) {
    if (!d->only_this_text || d->history.length - 1 <= LEARNING_LAG) {
        start_again(d);
    } else {
        drop_leftovers(d);
        catch_up(d);
    }
    d->due_to_empty = false;
}

void ngram_mod_begin(wb_drafter *self, bool older, int slot) {
    ngram_mod *d = (ngram_mod *)self;
    d->older = older;
    d->slot = slot;
    d->history.begun = true;
    if (!d->resumed) begin_text(d);
    d->resumed = false;
    if (d->due_to_empty) empty_and_relearn(d);
    catch_up(d);
    if (d->history.length <= d->n || d->used <= CELLS / 4) return;
    sparse_clear(&d->cells);
    d->used = 0;
    d->leftover_count = 0;
    d->only_this_text = d->holds_whole_text = false;
}

/* Learning the kept tokens again would restore just those cells that the rest overwrote. */
static bool resume(wb_drafter *self, size_t kept, bool cold) {
    ngram_mod *d = (ngram_mod *)self;
    long from = smaller(larger((long)kept - d->n, 0), d->learnt_up_to);
    size_t room = d->leftover_count + d->learnt_up_to - from + 1;
    if (!d->history.begun || !d->holds_whole_text || (cold && !d->only_this_text)) return false;
    self->broken = !heap_reserve(&d->leftovers, &d->leftover_capacity, room, sizeof *d->leftovers);
    if (self->broken) return false;
    uint32_t *indexes = d->leftovers + d->leftover_count;
    for (long position = from; position < d->learnt_up_to; position++) {
        uint32_t index = d->leftovers[d->leftover_count++] = hash_at(d, position) % CELLS;
        uint32_t *cell = &sparse_find(&d->cells, index)->value;
        if (!is_current(d, *cell)) d->overwritten[position] = 0; /* not the first to write there */
        *cell &= TOKEN_MASK;
    }
    for (long position = from; position < d->learnt_up_to; position++)
        if (is_current(d, d->overwritten[position]))
            sparse_find(&d->cells, indexes[position - from])->value = d->overwritten[position];
    d->learnt_up_to = from;
    d->resumed = true;
    history_keep(&d->history, kept);
    if (!cold) return true;
    drop_leftovers(d);
    d->due_to_empty = false;
    d->last_length = 0;
    memset(d->poor_drafts, 0, sizeof d->poor_drafts);
    return true;
}

static int draft_tokens(wb_drafter *self, int32_t *draft, int most) {
    ngram_mod *d = (ngram_mod *)self;
    d->last_length = 0;
    if (!d->history.begun) ngram_mod_begin(self, false, 0);
    if (d->due_to_empty) empty_and_relearn(d);
    if (d->history.length <= d->n)
        return no_draft(&d->history, "the history is not yet longer than n_match");
    if (d->history.length - 1 > d->learnt_up_to + LEARNING_LAG) catch_up(d);
    if (self->broken) return -1;

    long key = d->history.length - d->n;
    uint64_t hash = hash_at(d, key);
    int count = 0;
    for (uint32_t cell; count < d->n_max && (cell = sparse_get(&d->cells, hash % CELLS)); count++) {
        d->history.tokens[d->history.length + count] = (int32_t)(cell & TOKEN_MASK) - 1;
        hash = slide(d, hash, key + count);
    }
    if (count == 0) return no_draft(&d->history, "the last n_match tokens are not in the table");
    if (count < d->n_min && count < d->n_max)
        return no_draft(&d->history, "the table knows fewer than n_min next tokens");
    if (most > 0) d->last_length = count;
    return copy_draft(&d->history, d->history.length, count, draft, most,
                      count == d->n_max ? "the draft reached n_max" : "the table knows no more");
}

static void note_accepted(wb_drafter *self, int accepted) {
    ngram_mod *d = (ngram_mod *)self;
    if (d->last_length == 0) return;
    /* Five drafts with under a quarter accepted; in build 9222, three with under half. */
    int patience = d->older ? 3 : 5, *poor = &d->poor_drafts[d->slot];
    *poor = (d->older ? 2L : 4L) * accepted < d->last_length ? *poor + 1 : 0;
    d->last_length = 0;
    if (*poor < patience) return;
    d->due_to_empty = true;
    *poor = 0;
}

static wb_status end_request(wb_drafter *self, wb_job *job) {
    ((ngram_mod *)self)->resumed = false;
    return history_merge(self, job);
}

static void reset(wb_drafter *self) {
    ngram_mod *d = (ngram_mod *)self;
    start_again(d);
    d->last_length = 0;
    memset(d->poor_drafts, 0, sizeof d->poor_drafts);
    end_request(self, NULL);
}

static void destroy(wb_drafter *self) {
    ngram_mod *d = (ngram_mod *)self;
    free(d->cells.entries);
    free(d->overwritten);
    free(d->leftovers);
    history_destroy(self);
}

static size_t count_bytes(const wb_drafter *self) {
    const ngram_mod *d = (const ngram_mod *)self;
    return history_bytes(self) + sparse_bytes(&d->cells) +
           (d->overwritten_capacity + d->leftover_capacity) * sizeof(uint32_t);
}

static const wb_drafter_ops OPS = {
    .append = history_append,
    .draft = draft_tokens,
    .accepted = note_accepted,
    .merge = end_request,
    .bytes = count_bytes,
    .destroy = destroy,
    .reset = reset,
    .resume = resume,
};

wb_status wb_ngram_mod_new(int n_match, int n_min, int n_max, wb_drafter **out, wb_job *job) {
    TRY(history_check("n_match", n_match, 1, MAX_KEY, job));
    TRY(history_check("n_min", n_min, 0, WB_MAX_DRAFT, job));
    TRY(history_check("n_max", n_max, 1, WB_MAX_DRAFT, job));
    ngram_mod *d = history_new(sizeof *d, &OPS);
    if (!d) return WB_NO_MEMORY;
    d->n = n_match;
    d->n_min = n_min;
    d->n_max = n_max;
    d->oldest_weight = 1;
    for (int i = 0; i < n_match; i++) d->oldest_weight *= MULTIPLIER;
    *out = &d->history.base;
    return WB_OK;
}
