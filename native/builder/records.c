/* What is made from a file's or a tally's records: summaries, tables and other files. */
#include "builder/gram.h"
#include "builder/tally.h"
#include "formats/any_format.h"
#include "formats/fuse.h"

typedef struct {
    record_source source;
    const char *path;
    wb_tally *tally;
    bool only_bigrams;
} origin;

typedef struct {
    wb_record_fn visit;
    void *user;
} visitor;

static wb_status pass_on_bigram(void *user, const wb_record *record) {
    const visitor *next = user;
    return record_order(record) == 2 ? next->visit(next->user, record) : WB_OK;
}

static wb_status each_of_origin(const record_source *self, wb_record_fn visit, void *user,
                                wb_job *job) {
    const origin *from = (const origin *)self;
    visitor next = {visit, user};
    if (from->only_bigrams) {
        visit = pass_on_bigram;
        user = &next;
    }
    return from->path ? cache_each_record(from->path, visit, user, job)
                      : tally_each_record(from->tally, visit, user, job);
}

static origin origin_of(const char *path, wb_tally *tally, bool only_bigrams) {
    return (origin){{each_of_origin}, path, tally, only_bigrams};
}

typedef struct {
    wb_cache_summary *summary;
    gram last_key;
} survey;

static wb_status summarise_record(void *user, const wb_record *record) {
    survey *seen = user;
    wb_cache_summary *summary = seen->summary;
    gram key = gram_of_key(record);
    bool sorted = summary->ngrams == 0 || key > seen->last_key;
    int32_t most = summary->max_token, previous = NO_TOKEN;
    for (int i = 0; i < WB_MAX_NGRAM; i++) most = record->key[i] > most ? record->key[i] : most;
    for (uint32_t i = 0; i < record->length; i++) {
        int32_t token = record->pairs[i].token;
        sorted &= token > previous;
        most = token > most ? token : most;
        previous = token;
    }
    seen->last_key = key;
    summary->ngrams++;
    summary->pairs += record->length;
    summary->not_bigrams += record_order(record) != 2;
    summary->max_token = most;
    summary->sorted &= sorted;
    return WB_OK;
}

wb_status wb_records_describe(const char *path, wb_tally *tally, wb_cache_summary *summary,
                              wb_job *job) {
    *summary = (wb_cache_summary){.max_token = NO_TOKEN, .sorted = true};
    origin from = origin_of(path, tally, false);
    return each_of_origin(&from.source, summarise_record, &(survey){summary, 0}, job);
}

static wb_status count_record(void *ngrams, const wb_record *record) {
    ((uint64_t *)ngrams)[record->length]++;
    return WB_OK;
}

wb_status wb_records_histogram(const char *path, wb_tally *tally, uint64_t *ngrams, wb_job *job) {
    origin from = origin_of(path, tally, false);
    return each_of_origin(&from.source, count_record, ngrams, job);
}

typedef struct {
    size_t rows, filled;
    int32_t *first, *second;
    uint32_t *followers;
    int64_t *total;
} table;

static wb_status fill_row(void *user, const wb_record *record) {
    table *columns = user;
    size_t row = columns->filled++;
    if (row >= columns->rows) return WB_OK;
    int64_t total = 0;
    for (uint32_t i = 0; i < record->length; i++) total += record->pairs[i].count;
    columns->first[row] = record->key[0];
    columns->second[row] = record->key[1];
    columns->followers[row] = record->length;
    columns->total[row] = total;
    return WB_OK;
}

wb_status wb_records_table(const char *path, wb_tally *tally, size_t rows, int32_t *first,
                           int32_t *second, uint32_t *followers, int64_t *total, wb_job *job) {
    origin from = origin_of(path, tally, true);
    table columns = {rows, 0, first, second, followers, total};
    TRY(each_of_origin(&from.source, fill_row, &columns, job));
    if (columns.filled == rows) return WB_OK;
    return wb_fail(job, WB_BAD_INPUT, "The cache changed while it was being read. Try again.");
}

wb_status wb_records_write(const char *path, wb_tally *tally, const char *output, wb_format format,
                           const uint8_t *fingerprint, wb_job *job) {
    origin from = origin_of(path, tally, format != WB_FORMAT_LLAMA);
    return cache_write(&from.source, output, format, fingerprint, job);
}

uint64_t wb_constmap_build_bytes(uint32_t ngrams) { return fuse_builder_bytes(ngrams); }
