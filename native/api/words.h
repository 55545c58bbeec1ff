/* Remembers each word's ids, so that a slow tokenizer is asked about a word only once. */
#pragma once
#include "api/base.h"

/* Follows each unknown word. No UTF-8 holds this byte. */
#define WB_WORD_END 255

typedef struct wb_words wb_words;

typedef struct {
    int32_t left, right, joined;
} wb_merge;

/* Among the bytes a, b and c, a word starts at b if between[256 * a + b] or ahead[256 * b + c].
 * Given a BPE's `merges`, best first, and the id of each byte, it works out plain words such as
 * " Cat" itself. It takes up to 40 MB, and 32 to 64 bytes a merge. */
wb_status wb_words_new(const uint8_t *between, const uint8_t *ahead, const int32_t *byte_ids,
                       const wb_merge *merges, size_t merge_count, wb_words **words, wb_job *job);
void wb_words_free(wb_words *words);
/* A full table still gives the right ids, but learns no more. */
int wb_words_full(const wb_words *words);

/* Cuts a text into words, and returns their number. `found` gets a ticket for each, and needs room
 * for `bytes`. `unknown` gets those whose ids are wanted, and needs room for twice `bytes`. */
size_t wb_words_look_up(wb_words *words, const uint8_t *text, size_t bytes, uint32_t *found,
                        uint8_t *unknown, size_t *unknown_bytes);

/* Turns the tickets into the text's ids. `answers` has each unknown word's ids, at most one a byte,
 * and then `end`. `count` brings the room in `ids`, and takes back their number. Other texts may be
 * looked up and filled between the two calls. */
wb_status wb_words_fill(wb_words *words, const uint32_t *found, size_t tickets,
                        const int32_t *answers, size_t answer_count, int32_t end, int32_t *ids,
                        size_t *count, wb_job *job);
