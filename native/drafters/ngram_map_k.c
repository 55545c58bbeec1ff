/* llama.cpp's ngram-map-k: ngram-simple with a hash table of positions, and with a cap for each
 * key that falls to the number of tokens last accepted for it. A cap of 0 silences the key.
 *
 * ngram-map-k4v also counts up to four different continuations of a key, each with its own cap,
 * and drafts only while one of them is twice as frequent as the rest together.
 *
 * The table and the caps outlive a request, and only lengths decide what is dropped from them.
 * That loses matches when prompts are unrelated, but it is what llama-server does. */
#include "drafters/ngram_server.h"
#include "drafters/occurrences.h"
#include "drafters/sparse_table.h"

enum { SLOTS = 1 << 18, VALUES = 4, MOST_COUNTED = 16380 };

typedef struct {
    int32_t position; /* of the m tokens; 0 if unused */
    int16_t count, cap;
} continuation;

typedef struct {
    int32_t position, counted_up_to, hits;
    continuation values[VALUES]; /* map-k uses only the first one's cap */
} key_record;

typedef struct {
    long high, low; /* walked downwards, both included */
} range;

typedef struct {
    union {
        history history;
        chained_history chained; /* for counting continuations */
    };
    int n, m;
    int min_hits; /* 0 for map-k */
    long indexed_up_to, prompt_length, seen_length;
    key_record *records;
    long record_count, record_capacity;
    /* The first `listed` records, by a hash of their keys. None of those reaches past `reach`. */
    sparse_table by_key;
    long listed, reach;
    continuation *drafted_from;
    /* Until it is warm, the table holds the latest of a prompt's positions for each slot. What each
     * displaced is noted, so that a replay can take back the prompt's end and go on. */
    bool warm;
    long prompt_indexed;
    uint32_t *displaced, prompt_filled;
    size_t displaced_capacity;
    uint32_t table[SLOTS]; /* 0 is empty, so position 0 never matches */
    /* The slots in use, so that forgetting need not walk the whole table. */
    uint32_t filled[SLOTS], filled_count;
} ngram_map_k;

static uint32_t hash_at(const ngram_map_k *d, long position) {
    uint32_t hash = 0;
    for (int i = 0; i < d->n; i++)
        hash = hash * 2654435761u + (uint32_t)d->history.tokens[position + i];
    return hash;
}

static uint32_t *slot_of(ngram_map_k *d, long position) {
    return &d->table[hash_at(d, position) % SLOTS];
}

static void unlist_records(ngram_map_k *d) {
    sparse_clear(&d->by_key);
    d->listed = d->reach = 0;
}

/* Returns whether the key has a continuation left. */
static bool forget_values_from(key_record *record, long cut) {
    int kept = 0;
    for (int i = 0; i < VALUES; i++)
        if (record->values[i].position < cut) record->values[kept++] = record->values[i];
    while (kept < VALUES) record->values[kept++] = (continuation){0};
    return record->values[0].position != 0;
}

static void forget_from(ngram_map_k *d, long cut) {
    long kept = 0;
    for (uint32_t i = 0; i < d->filled_count; i++) {
        if (d->table[d->filled[i]] < (uint32_t)cut)
            d->filled[kept++] = d->filled[i];
        else
            d->table[d->filled[i]] = 0;
    }
    d->filled_count = (uint32_t)kept;
    kept = 0;
    for (long i = 0; i < d->record_count; i++) {
        key_record *record = &d->records[i];
        if (record->position < cut && (!d->min_hits || forget_values_from(record, cut)))
            d->records[kept++] = *record;
    }
    d->record_count = kept;
    unlist_records(d);
    d->indexed_up_to = larger(cut - 1, 0);
}

void ngram_map_begin(wb_drafter *self, bool older) {
    ngram_map_k *d = (ngram_map_k *)self;
    long prompt = d->history.length - 1, cut = d->prompt_length;
    /* Without this, build 9222 indexes nothing until the text passes the last prompt's length. */
    if (cut > prompt && !older) cut = larger(0, prompt - d->n - d->m);
    if (prompt < d->seen_length) forget_from(d, cut);
    d->prompt_length = d->seen_length = prompt;
    d->history.begun = true;
}

/* What the first search of an empty table does, from wherever the last prompt was cut. Returns
 * the latest position of the key, or 0, or -1 when memory ran out. */
static long index_prompt(ngram_map_k *d) {
    long high = d->prompt_length - d->n - d->m - 1;
    if (!heap_reserve(&d->displaced, &d->displaced_capacity, high + 1, sizeof *d->displaced))
        return -1;
    for (long position = d->prompt_indexed + 1; position <= high; position++) {
        uint32_t *slot = slot_of(d, position);
        if (!*slot) d->filled[d->filled_count++] = (uint32_t)(slot - d->table);
        d->displaced[position] = *slot;
        *slot = (uint32_t)position;
    }
    d->indexed_up_to = d->prompt_indexed = high;
    d->prompt_filled = d->filled_count;
    long match = *slot_of(d, d->history.length - d->n);
    while (match && !key_is_at(&d->history, match, d->n)) match = d->displaced[match];
    return match;
}

/* Returns the position of the key, or 0, and indexes the positions that are new. */
static long find_and_index(ngram_map_k *d) {
    bool is_first = !d->warm && !d->indexed_up_to && d->prompt_length > d->n + d->m + 1;
    long match = is_first ? index_prompt(d) : *slot_of(d, d->history.length - d->n);
    long last = d->seen_length - d->n - d->m - 1;
    range fresh[2] = {
        {d->prompt_length - d->n - d->m - 1, d->indexed_up_to + 1},
        {last, larger(d->prompt_length, d->indexed_up_to) + 1},
    };
    if (match < 0) return match;
    if (!is_first && (match >= last || !key_is_at(&d->history, match, d->n))) match = 0;
    for (int i = 0; i < 2; i++)
        for (long position = fresh[i].high; position >= fresh[i].low; position--) {
            if (!match && key_is_at(&d->history, position, d->n)) match = position;
            uint32_t *slot = slot_of(d, position);
            if (*slot) continue;
            *slot = (uint32_t)position;
            d->filled[d->filled_count++] = (uint32_t)(slot - d->table);
        }
    d->indexed_up_to = larger(d->indexed_up_to, last);
    return match;
}

/* The key's record, made if need be; NULL when memory ran out. */
static key_record *record_for(ngram_map_k *d, long match) {
    for (; d->listed < d->record_count; d->listed++) {
        long position = d->records[d->listed].position;
        if (position + d->n > d->seen_length) break;
        uint32_t *first = sparse_cell(&d->by_key, hash_at(d, position) >> 1);
        if (!first) return NULL;
        if (!*first) *first = (uint32_t)d->listed + 1;
        d->reach = larger(d->reach, position + d->n);
    }
    uint32_t first = sparse_get(&d->by_key, hash_at(d, match) >> 1);
    for (long i = first ? first - 1 : d->listed; i < d->record_count; i++) {
        long position = d->records[i].position;
        if (position + d->n <= d->seen_length && key_is_at(&d->history, position, d->n))
            return &d->records[i];
    }
    if (d->record_count == d->record_capacity) {
        long capacity = larger(64, 2 * d->record_capacity);
        key_record *grown = wb_realloc(d->records, capacity * sizeof *grown);
        if (!grown) return NULL;
        d->records = grown;
        d->record_capacity = capacity;
    }
    key_record *made = &d->records[d->record_count++];
    *made = (key_record){.position = (int32_t)match, .values = {{.cap = (int16_t)d->m}}};
    return made;
}

/* Counts the m tokens at `position`, unless four other continuations came first. */
static void count_value(const ngram_map_k *d, key_record *record, long position) {
    const int32_t *tokens = d->history.tokens;
    for (continuation *value = record->values; value < record->values + VALUES; value++) {
        if (!value->position) *value = (continuation){(int32_t)position, 0, (int16_t)d->m};
        /* One that is left from a longer request may lie past the end of this one. */
        if (value->position + d->m <= d->seen_length &&
            !memcmp(tokens + value->position, tokens + position, d->m * sizeof *tokens)) {
            value->count += value->count < MOST_COUNTED;
            return;
        }
    }
}

/* Each call counts the last match again, as llama.cpp does. */
static continuation *dominant_value(const ngram_map_k *d, const neighbours *links,
                                    key_record *record, long match) {
    long end = match + d->n - 1, first_end = record->counted_up_to + d->n - 1;
    while (links[end].earlier >= first_end) end = links[end].earlier;
    for (; end >= first_end && end < match + d->n; end = links[end].later)
        if (key_is_at(&d->history, end + 1 - d->n, d->n)) count_value(d, record, end + 1);
    record->counted_up_to = (int32_t)match;
    continuation *best = record->values;
    int total = 0;
    for (int i = 0; i < VALUES; i++) {
        total += record->values[i].count;
        if (record->values[i].count > best->count) best = &record->values[i];
    }
    return best->count >= 2 * (total - best->count) ? best : NULL;
}

static int draft_tokens(wb_drafter *self, int32_t *draft, int most) {
    ngram_map_k *d = (ngram_map_k *)self;
    d->drafted_from = NULL;
    if (!d->history.begun && d->history.length > 0) ngram_map_begin(self, false);
    if (d->history.length - 1 < 2 * d->n + d->m)
        return no_draft(&d->history, "the history is not yet longer than 2n + m tokens");
    d->seen_length = d->history.length - 1;
    long match = find_and_index(d);
    if (!match) return no_draft(&d->history, "the last n tokens are not in the indexed history");
    key_record *record = match > 0 ? record_for(d, match) : NULL;
    if (!record) return -1;
    record->hits += record->hits < MOST_COUNTED;
    if (record->hits < d->min_hits)
        return no_draft(&d->history, "this key has been found fewer than min_hits times");
    const neighbours *links = d->min_hits ? linked(&d->chained, level_for(d->n)) : NULL;
    if (d->min_hits && !links) return -1;
    continuation *value = links ? dominant_value(d, links, record, match) : record->values;
    if (!value) return no_draft(&d->history, "no continuation is twice as frequent as the rest");
    if (value->cap == 0)
        return no_draft(&d->history, "an earlier draft for this key was wholly rejected");
    if (most > 0) d->drafted_from = value;
    /* The copy comes from the match, even where the dominant continuation is another. */
    return copy_draft(&d->history, match + d->n, value->cap, draft, most,
                      value->cap < d->m ? "this key is capped at what was last accepted for it"
                                        : "the draft reached m tokens");
}

static void note_accepted(wb_drafter *self, int accepted) {
    ngram_map_k *d = (ngram_map_k *)self;
    if (d->drafted_from) d->drafted_from->cap = (int16_t)smaller(larger(accepted, 0), d->m);
    d->drafted_from = NULL;
}

static bool resume(wb_drafter *self, size_t kept, bool cold) {
    ngram_map_k *d = (ngram_map_k *)self;
    if (cold && d->warm) return false;
    if (cold) {
        while (d->filled_count > d->prompt_filled) d->table[d->filled[--d->filled_count]] = 0;
        for (; d->prompt_indexed > larger((long)kept - d->n - d->m - 1, 0); d->prompt_indexed--)
            d->filled_count -= !(*slot_of(d, d->prompt_indexed) = d->displaced[d->prompt_indexed]);
        d->prompt_filled = d->filled_count;
        d->indexed_up_to = d->prompt_length = d->seen_length = d->record_count = 0;
        d->drafted_from = NULL;
    }
    if (cold || d->reach > (long)kept) unlist_records(d);
    d->warm = !cold;
    return chained_resume(self, kept, cold);
}

static wb_status end_request(wb_drafter *self, wb_job *job) {
    (void)job;
    resume(self, 0, false);
    return WB_OK;
}

static void reset(wb_drafter *self) {
    ngram_map_k *d = (ngram_map_k *)self;
    d->warm = false;
    d->prompt_indexed = d->prompt_filled = 0;
    resume(self, 0, true);
}

static size_t count_bytes(const wb_drafter *self) {
    const ngram_map_k *d = (const ngram_map_k *)self;
    return chained_bytes(self) + sizeof d->table + sizeof d->filled + sparse_bytes(&d->by_key) +
           d->record_capacity * sizeof *d->records + d->displaced_capacity * sizeof *d->displaced;
}

static void destroy(wb_drafter *self) {
    ngram_map_k *d = (ngram_map_k *)self;
    free(d->records);
    free(d->by_key.entries);
    free(d->displaced);
    chained_destroy(self);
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

wb_status wb_ngram_map_k_new(int n, int m, wb_drafter **out, wb_job *job) {
    TRY(history_check("n", n, 1, MAX_KEY, job));
    TRY(history_check("m", m, 1, WB_MAX_DRAFT, job));
    ngram_map_k *d = history_new(sizeof *d, &OPS);
    if (!d) return WB_NO_MEMORY;
    d->n = n;
    d->m = m;
    *out = &d->history.base;
    return WB_OK;
}

wb_status wb_ngram_map_k4v_new(int n, int m, int min_hits, wb_drafter **out, wb_job *job) {
    TRY(history_check("min_hits", min_hits, 1, MOST_COUNTED, job));
    TRY(wb_ngram_map_k_new(n, m, out, job));
    ((ngram_map_k *)*out)->min_hits = min_hits;
    return WB_OK;
}
