/* The table of words, with a tokenizer that gives each byte as its own id. */
#include "api/words.h"
#include "tests/check.h"

enum { BYTES = 1 << 16 };

typedef struct {
    uint8_t text[BYTES], unknown[2 * BYTES];
    uint32_t found[BYTES];
    int32_t answers[2 * BYTES], ids[BYTES];
    size_t tickets, asked;
} piece;

static wb_status open_words(wb_words **words) {
    static const uint8_t cuts[256 * 256] = {[256 * 'a' + '.'] = 1}, after_space[256] = {['a'] = 1};
    return wb_words_new(cuts, after_space, words, &(wb_job){0});
}

static void look_up(wb_words *words, piece *p, uint64_t seed) {
    for (size_t i = 0; i < BYTES; i++) p->text[i] = "aaa  .bcd"[random_below(&seed, 9)];
    p->tickets = wb_words_look_up(words, p->text, BYTES, p->found, p->unknown, &p->asked);
    for (size_t i = 0; i < p->asked; i++) p->answers[i] = p->unknown[i];
}

static wb_status fill(wb_words *words, piece *p, size_t answers, size_t room) {
    TRY(wb_words_fill(words, p->found, p->tickets, p->answers, answers, WB_WORD_END, p->ids, &room,
                      &(wb_job){0}));
    CHECK(room == BYTES);
    for (size_t i = 0; i < BYTES; i++) CHECK(p->ids[i] == p->text[i]);
    return WB_OK;
}

static wb_status open_and_free(void *user) {
    (void)user;
    wb_words *words;
    TRY(open_words(&words));
    wb_words_free(words);
    return WB_OK;
}

int main(void) {
    static piece one, other;
    wb_words *words;
    CHECK_OK(open_words(&words));

    /* Two threads have the same words in hand, and the later one is answered first. */
    look_up(words, &one, 1);
    look_up(words, &other, 1);
    CHECK_OK(fill(words, &other, other.asked, BYTES));
    CHECK_OK(fill(words, &one, one.asked, BYTES));
    look_up(words, &other, 1);
    CHECK(other.asked < one.asked / 10); /* only the words that are too long to keep */

    look_up(words, &one, 2);
    CHECK(fill(words, &one, one.asked - 1, BYTES) == WB_BAD_INPUT);
    CHECK(fill(words, &one, one.asked + 1, BYTES) == WB_BAD_INPUT);
    CHECK(fill(words, &one, one.asked, BYTES - 1) == WB_BAD_INPUT);

    for (uint64_t seed = 2, when_full = 0; when_full < 3; seed++) {
        look_up(words, &one, seed);
        CHECK_OK(fill(words, &one, one.asked, BYTES));
        when_full += (uint64_t)wb_words_full(words);
    }
    wb_words_free(words);
    sweep_allocations(open_and_free, NULL);
    return 0;
}
