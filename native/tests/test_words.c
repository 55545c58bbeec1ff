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

static wb_status open_words(wb_words **words, size_t merge_count) {
    static const uint8_t between[256 * 256] = {[256 * 'a' + '.'] = 1};
    static const uint8_t ahead[256 * 256] = {[256 * ' ' + 'a'] = 1};
    static const wb_merge merges[] = {{'b', 'c', 300}, {'a', 'b', 301}, {'a', 'a', 302}};
    int32_t byte_ids[256];
    for (int32_t i = 0; i < 256; i++) byte_ids[i] = i;
    return wb_words_new(between, ahead, byte_ids, merges, merge_count, words, &(wb_job){0});
}

static void look_up(wb_words *words, piece *p, uint64_t seed) {
    for (size_t i = 0; i < BYTES; i++) p->text[i] = "aaa  .bcd"[random_below(&seed, 9)];
    memset(p->text + 1000, '-', 300); /* too long to keep */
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
    TRY(open_words(&words, 3));
    wb_words_free(words);
    return WB_OK;
}

static void plain_words_need_no_tokenizer(piece *p) {
    wb_words *words;
    CHECK_OK(open_words(&words, 3));
    p->tickets =
        wb_words_look_up(words, (const uint8_t *)"abc aaa", 7, p->found, p->unknown, &p->asked);
    size_t count = BYTES;
    CHECK_OK(wb_words_fill(words, p->found, p->tickets, NULL, 0, 0, p->ids, &count, &(wb_job){0}));
    CHECK(count == 5 && !memcmp(p->ids, (int32_t[]){'a', 300, ' ', 302, 'a'}, 5 * sizeof *p->ids));
    wb_words_free(words);
}

int main(void) {
    static piece one, other;
    wb_words *words;
    CHECK_OK(open_words(&words, 0));

    /* Two threads have the same words in hand, and the later one is answered first. */
    look_up(words, &one, 1);
    look_up(words, &other, 1);
    CHECK_OK(fill(words, &other, other.asked, BYTES));
    CHECK_OK(fill(words, &one, one.asked, BYTES));
    look_up(words, &other, 1);
    CHECK(300 < other.asked && other.asked < 400);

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
    plain_words_need_no_tokenizer(&one);
    sweep_allocations(open_and_free, NULL);
    return 0;
}
