#include "serve/open.h"

#include <string.h>

#include "base/base.h"

enum { LONGEST_PIECE = 1024, CURVE_FIELDS = 6, MOST_NUMBERS = 64 * (WB_ADAPTIVE_MAX_BATCH + 2) };

/* All that is needed only while opening. */
typedef struct {
    char *bytes;
    uint32_t *ends;
    wb_word *words;
    int32_t *sample;
    wb_adaptive_settings settings;
    float curve[MOST_NUMBERS];
} scratch;

static wb_status read_pieces(scratch *s, const wb_host_vocabulary *host) {
    size_t used = 0, room = 0;
    for (int32_t token = 0; token < host->count; token++) {
        if (room - used < LONGEST_PIECE) {
            char *grown = wb_realloc(s->bytes, room = 2 * room + LONGEST_PIECE);
            if (!grown) return WB_NO_MEMORY;
            s->bytes = grown;
        }
        int32_t length = host->piece(host->vocabulary, token, s->bytes + used, LONGEST_PIECE);
        s->ends[token] = (uint32_t)(used += length > 0 ? (size_t)length : 0);
    }
    return WB_OK;
}

static void add_quoted(scratch *s, const wb_pieces *pieces, const wb_host_vocabulary *host) {
    char spelled[WB_ADAPTIVE_SPELLED];
    int32_t tokens[WB_ADAPTIVE_SPELLED];
    int32_t digit = host->encode(host->vocabulary, "0", 1, tokens, WB_ADAPTIVE_SPELLED);
    for (int32_t token = 0; token < host->count && digit > 0; token++) {
        int length = wb_quoted_spelling(pieces, s->words, spelled, token);
        if (!length) continue;
        int32_t count =
            host->encode(host->vocabulary, spelled, length, tokens, WB_ADAPTIVE_SPELLED);
        if (count > digit && count - digit <= WB_ADAPTIVE_QUOTED)
            memcpy(s->words[token].quoted, tokens + digit, (count - digit) * sizeof *tokens);
    }
}

static wb_status make_primer(scratch *s, const wb_host_vocabulary *host, wb_adaptive_primer **out,
                             wb_job *job) {
    int32_t bytes = (int32_t)WB_SAMPLE.ends[0];
    if (!(s->ends = wb_calloc(host->count, sizeof *s->ends)) ||
        !(s->words = wb_calloc(host->count, sizeof *s->words)) ||
        !(s->sample = wb_calloc(2 * bytes, sizeof *s->sample)))
        return WB_NO_MEMORY;
    TRY(read_pieces(s, host));
    wb_pieces pieces = {s->bytes, s->ends, (size_t)host->count};
    int32_t encoded = host->encode(host->vocabulary, WB_SAMPLE.bytes, bytes, s->sample, 2 * bytes);
    size_t length = encoded > 0 ? (size_t)encoded : 0;
    TRY(wb_describe_words(&pieces, &WB_NAMED, s->sample, length, s->words, job));
    add_quoted(s, &pieces, host);
    return wb_adaptive_primer_new(s->words, pieces.count, s->sample, length, out, job);
}

static wb_status read_curve(scratch *s, const char *text, wb_job *job) {
    int count = 0;
    for (char *end; count < MOST_NUMBERS; text = end, count++) {
        s->curve[count] = (float)strtod(text, &end);
        if (end == text) break;
    }
    const float *field = s->curve;
    if (!(field[0] >= 1 && field[1] >= 1 && CURVE_FIELDS + field[1] * (field[0] + 1) == count))
        return wb_fail(job, WB_BAD_INPUT, "WORKBENCH_CURVE is not a whole curve");
    s->settings.batches = (int)field[0];
    s->settings.depth_count = (int)field[1];
    s->settings.replays |= field[2] != 0;
    s->settings.resize_ms = field[3];
    s->settings.checkpoint_ms = field[4];
    s->settings.restore_ms = field[5];
    return WB_OK;
}

static wb_status make_first(scratch *s, const char *curve, wb_drafter **out, wb_job *job) {
    /* Until the steps are timed, any curve will do. */
    TRY(read_curve(s, curve ? curve : "1 1 0 0 0 0  0  1", job));
    memcpy(s->settings.weights, WB_WEIGHTS, sizeof WB_WEIGHTS);
    s->settings.learning_rate = (float)(WB_ADAPTIVE_RATE_MILLIONTHS / 1e6);
    const float *depths = s->curve + CURVE_FIELDS;
    return wb_adaptive_new(&s->settings, depths, depths + s->settings.depth_count, out, job);
}

wb_serving *wb_serving_open(const wb_serving_setup *setup, const wb_host_vocabulary *host,
                            wb_job *job) {
    wb_adaptive_primer *primer = NULL;
    wb_drafter *first = NULL;
    wb_serving *serving = NULL;
    const char *curve = getenv("WORKBENCH_CURVE");
    wb_fail(job, WB_NO_MEMORY, "out of memory"); /* unless another cause is given */
    scratch *s = wb_calloc(1, sizeof *s);
    if (!s) return NULL;
    if (make_primer(s, host, &primer, job) == WB_OK) {
        s->settings.primer = primer;
        s->settings.replays = setup->replays;
        s->settings.snapshots = setup->snapshots;
        if (make_first(s, curve, &first, job) == WB_OK)
            wb_serving_new(setup, first, primer, curve != NULL, &serving, job);
    }
    if (!serving) {
        wb_drafter_free(first);
        wb_adaptive_primer_free(primer);
    }
    free(s->bytes);
    free(s->ends);
    free(s->words);
    free(s->sample);
    free(s);
    return serving;
}
