/* Our own drafter, which drafts only what is likely to repay its cost. */
#pragma once
#include "api/drafter.h"

#define WB_ADAPTIVE_INPUTS 893
#define WB_ADAPTIVE_UNITS 16
#define WB_ADAPTIVE_WEIGHTS 15197
#define WB_ADAPTIVE_MAX_BATCH 129
#define WB_ADAPTIVE_SORTS 256
#define WB_ADAPTIVE_QUOTED 4
#define WB_ADAPTIVE_SPELLED 256
#define WB_ADAPTIVE_RATE_MILLIONTHS 3000 /* the usual learning rate */

typedef enum {
    WB_SHAPE_UNKNOWN,
    WB_SHAPE_WORD,    /* " word" */
    WB_SHAPE_NAME,    /* " Word" */
    WB_SHAPE_TAIL,    /* "word" */
    WB_SHAPE_CAPITAL, /* "Word" */
    WB_SHAPE_LETTERS, /* of a script without capitals */
    WB_SHAPE_BYTES,   /* part of a character */
    WB_SHAPE_NUMBER,  /* this and the rest are marks: they give a text its structure */
    WB_SHAPE_SIGN,
    WB_SHAPE_SPACE,
    WB_SHAPE_LINE_END,
    WB_SHAPES
} wb_shape;

/* What a token's text tells. No weight belongs to an id, so they serve every tokenizer. */
typedef struct {
    int32_t folded;    /* one token for all that differ only by case or a leading space */
    int32_t successor; /* of a number, the next one; otherwise -1 */
    /* The tokens that spell it inside a JSON string, if those differ; the rest are -1. */
    int32_t quoted[WB_ADAPTIVE_QUOTED];
    uint16_t kind;   /* a hash of the text of a mark or a common word, or else of the shape */
    uint16_t ending; /* a hash of its last three bytes */
    uint8_t shape;
    uint8_t sort;     /* its place among the pieces that have weights, or else its shape */
    uint8_t brackets; /* a bit for each sort of bracket or quote that it opens or closes */
} wb_word;

/* Some pieces of text, end to end. Piece i stops before `bytes[ends[i]]`. */
typedef struct {
    const char *bytes;
    const uint32_t *ends;
    size_t count;
} wb_pieces;

/* A word for each piece of the vocabulary, with nothing yet in `quoted`. The `named` pieces have
 * weights of their own, and the `sample` tells which tokens are common. */
wb_status wb_describe_words(const wb_pieces *vocabulary, const wb_pieces *named,
                            const int32_t *sample, size_t sample_length, wb_word *words,
                            wb_job *job);
/* Writes a digit, and then a sign as a JSON string spells it. The tokens after the digit's go in
 * `quoted`; alone, some tokenizers would put a space first. Returns 0 for a piece that needs none.
 */
int wb_quoted_spelling(const wb_pieces *vocabulary, const wb_word *words,
                       char spelled[WB_ADAPTIVE_SPELLED], int32_t token);

/* What is known before any request: a word for each token, and the counts of a sample text.
 * It never changes, so any number of drafters may share it. It must outlive them. */
typedef struct wb_adaptive_primer wb_adaptive_primer;

wb_status wb_adaptive_primer_new(const wb_word *words, size_t word_count, const int32_t *sample,
                                 size_t sample_length, wb_adaptive_primer **out, wb_job *job);
void wb_adaptive_primer_free(wb_adaptive_primer *primer);

typedef struct {
    float weights[WB_ADAPTIVE_WEIGHTS];
    float learning_rate;
    int batches;     /* the curve covers passes of 1 to this many tokens */
    int depth_count; /* and this many depths */
    int replays;     /* the model cannot roll back, so a rejection costs a second pass */
    int snapshots;   /* but it can undo a draft of up to this many tokens */
    float resize_ms, checkpoint_ms, restore_ms;
    const wb_adaptive_primer *primer; /* may be NULL */
} wb_adaptive_settings;

/* `pass_ms` holds a row of `batches` costs for each of the rising `depths`. */
wb_status wb_adaptive_new(const wb_adaptive_settings *settings, const float *depths,
                          const float *pass_ms, wb_drafter **out, wb_job *job);
/* Lets it consult a static cache in the native format. */
wb_status wb_adaptive_open_corpus(wb_drafter *drafter, const char *path, wb_job *job);
/* Between requests: takes in earlier text to copy from. Counting it is left to the primer. */
wb_status wb_adaptive_recall(wb_drafter *drafter, const int32_t *tokens, size_t count, wb_job *job);
/* The guesses whatever they cost, each with its chance if those before it are right. */
wb_status wb_adaptive_guesses(wb_drafter *drafter, int32_t *tokens, float *chances, int most,
                              int *length, wb_job *job);
/* The weights as learning has left them, and a way for fitting to replace them. */
wb_status wb_adaptive_weights(const wb_drafter *drafter, float *weights, wb_job *job);
wb_status wb_adaptive_set_weights(wb_drafter *drafter, const float *weights, wb_job *job);
