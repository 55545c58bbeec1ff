#include "api/words.h"

#include <string.h>

#include "base/base.h"

enum { SLOT_BITS = 21, SLOTS = 1 << SLOT_BITS, ARENA_CELLS = 1 << 23 };
/* A longer word is unlikely to come again. */
enum { LONGEST_WORD = 48 };

/* A ticket is a word's place in the arena, or 0 if it has none. This bit says that it was put among
 * the unknown words, so its ids are the next answer. */
#define ASKED 0x80000000u

/* Its bytes follow the room for its ids, which is one for each byte. */
typedef struct {
    uint32_t asked_in; /* the last look-up that asked about it */
    uint8_t bytes, count;
    bool known;
    int32_t ids[];
} word;

struct wb_words {
    uint8_t cuts[256][256], after_space[256];
    uint32_t look_ups, stored, used;
    uint32_t slots[SLOTS];
    uint32_t arena[ARENA_CELLS];
};

static size_t cells_for(size_t bytes) { return sizeof(word) / 4 + bytes + (bytes + 3) / 4; }
static word *word_at(wb_words *words, uint32_t place) { return (word *)(words->arena + place); }

wb_status wb_words_new(const uint8_t *cuts, const uint8_t *after_space, wb_words **out,
                       wb_job *job) {
    wb_words *words = *out = wb_calloc(1, sizeof *words);
    if (!words) return wb_fail(job, WB_NO_MEMORY, "Out of memory for the table of words.");
    memcpy(words->cuts, cuts, sizeof words->cuts);
    memcpy(words->after_space, after_space, sizeof words->after_space);
    words->used = 1;
    return WB_OK;
}

void wb_words_free(wb_words *words) { free(words); }

int wb_words_full(const wb_words *words) {
    return words->stored == SLOTS / 2 || words->used + cells_for(LONGEST_WORD) > ARENA_CELLS;
}

/* Adds the word if it is new. 0 if it cannot be kept. */
static uint32_t place_of(wb_words *words, const uint8_t *text, size_t bytes) {
    if (bytes > LONGEST_WORD) return 0;
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes; i++) hash = (hash + text[i] + 1) * 0x9e3779b97f4a7c15u;
    size_t slot = hash >> (64 - SLOT_BITS);
    for (; words->slots[slot]; slot = (slot + 1) % SLOTS) {
        const word *other = word_at(words, words->slots[slot]);
        if (other->bytes == bytes && !memcmp(other->ids + bytes, text, bytes))
            return words->slots[slot];
    }
    if (wb_words_full(words)) return 0;
    word *added = word_at(words, words->used);
    added->bytes = (uint8_t)bytes;
    memcpy(added->ids + bytes, text, bytes);
    words->slots[slot] = words->used;
    words->used += (uint32_t)cells_for(bytes);
    words->stored++;
    return words->slots[slot];
}

static size_t end_of_word(const wb_words *words, const uint8_t *text, size_t start, size_t bytes) {
    size_t at = start + 1;
    for (; at < bytes && !words->cuts[text[at - 1]][text[at]]; at++)
        if (text[at] == ' ' && at + 1 < bytes && words->after_space[text[at + 1]]) break;
    return at;
}

size_t wb_words_look_up(wb_words *words, const uint8_t *text, size_t bytes, uint32_t *found,
                        uint8_t *unknown, size_t *unknown_bytes) {
    uint32_t look_up = ++words->look_ups;
    size_t tickets = 0, written = 0;
    for (size_t start = 0, end; start < bytes; start = end) {
        end = end_of_word(words, text, start, bytes);
        uint32_t place = place_of(words, text + start, end - start);
        word *entry = place ? word_at(words, place) : NULL;
        /* Another text's answer may come late or never, so only this one's own question counts. */
        if (entry && (entry->known || entry->asked_in == look_up)) {
            found[tickets++] = place;
            continue;
        }
        if (entry) entry->asked_in = look_up;
        found[tickets++] = place | ASKED;
        memcpy(unknown + written, text + start, end - start);
        written += end - start;
        unknown[written++] = WB_WORD_END;
    }
    *unknown_bytes = written;
    return tickets;
}

static wb_status mismatch(wb_job *job) {
    return wb_fail(job, WB_BAD_INPUT, "The tokenizer's ids do not match the words that it got.");
}

wb_status wb_words_fill(wb_words *words, const uint32_t *found, size_t tickets,
                        const int32_t *answers, size_t answer_count, int32_t end, int32_t *ids,
                        size_t *count, wb_job *job) {
    size_t next = 0, written = 0;
    for (size_t i = 0; i < tickets; i++) {
        uint32_t place = found[i] & ~ASKED;
        word *entry = place ? word_at(words, place) : NULL;
        const int32_t *own;
        size_t length = 0;
        if (found[i] & ASKED) {
            while (next + length < answer_count && answers[next + length] != end) length++;
            if (next + length == answer_count || (entry && length > entry->bytes))
                return mismatch(job);
            own = answers + next;
            next += length + 1;
            if (entry) {
                memcpy(entry->ids, own, length * sizeof *own);
                entry->count = (uint8_t)length;
                entry->known = true;
            }
        } else {
            own = entry->ids;
            length = entry->count;
        }
        if (length > *count - written) return mismatch(job);
        for (size_t j = 0; j < length; j++) ids[written++] = own[j];
    }
    *count = written;
    return next == answer_count ? WB_OK : mismatch(job);
}
