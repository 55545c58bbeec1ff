#include "api/words.h"

#include <string.h>

#include "base/base.h"

enum { SLOT_BITS = 21, SLOTS = 1 << SLOT_BITS, ARENA_CELLS = 1 << 23 };
/* A longer word is unlikely to come again. */
enum { LONGEST_WORD = 255 };

/* A ticket is a word's place in the arena, or 0 if it has none. This bit says that it was put among
 * the unknown words, so its ids are the next answer. */
#define ASKED 0x80000000u
#define SPREAD 0x9e3779b97f4a7c15u

/* Its bytes follow the room for its ids, which is one for each byte. */
typedef struct {
    uint32_t asked_in; /* the last look-up that asked about it */
    uint8_t bytes, count;
    bool known;
    int32_t ids[];
} word;

typedef struct {
    wb_merge merge;
    uint32_t rank; /* from 1; 0 in an empty slot */
} ranked;

struct wb_words {
    uint8_t between[256][256], ahead[256][256];
    uint32_t look_ups, stored, used;
    uint32_t slots[SLOTS];
    uint32_t arena[ARENA_CELLS];
    int32_t byte_ids[256];
    size_t merge_slots; /* a power of two, and 1 if there are no merges */
    ranked merges[];
};

static size_t cells_for(size_t bytes) { return sizeof(word) / 4 + bytes + (bytes + 3) / 4; }
static word *word_at(wb_words *words, uint32_t place) { return (word *)(words->arena + place); }

/* The pair's slot, or the empty one where it belongs. */
static ranked *merge_of(wb_words *words, int32_t left, int32_t right) {
    for (size_t slot = ((uint64_t)left << 21 | (uint64_t)right) * SPREAD >> 32;; slot++) {
        ranked *found = &words->merges[slot & (words->merge_slots - 1)];
        if (!found->rank || (found->merge.left == left && found->merge.right == right))
            return found;
    }
}

wb_status wb_words_new(const uint8_t *between, const uint8_t *ahead, const int32_t *byte_ids,
                       const wb_merge *merges, size_t merge_count, wb_words **out, wb_job *job) {
    size_t merge_slots = 1;
    while (merge_slots < 2 * merge_count) merge_slots *= 2;
    wb_words *words = *out = wb_calloc(1, sizeof *words + merge_slots * sizeof(ranked));
    if (!words) return wb_fail(job, WB_NO_MEMORY, "Out of memory for the table of words.");
    memcpy(words->between, between, sizeof words->between);
    memcpy(words->ahead, ahead, sizeof words->ahead);
    memcpy(words->byte_ids, byte_ids, sizeof words->byte_ids);
    words->used = 1;
    words->merge_slots = merge_slots;
    for (uint32_t i = 0; i < merge_count; i++)
        *merge_of(words, merges[i].left, merges[i].right) = (ranked){merges[i], i + 1};
    return WB_OK;
}

void wb_words_free(wb_words *words) { free(words); }

int wb_words_full(const wb_words *words) {
    return words->stored == SLOTS / 2 || words->used + cells_for(LONGEST_WORD) > ARENA_CELLS;
}

/* A space, capitals and then small letters, any of them absent. No tokenizer cuts such a word. */
static bool is_plain(const uint8_t *text, size_t bytes) {
    size_t at = text[0] == ' ';
    while (at < bytes && 'A' <= text[at] && text[at] <= 'Z') at++;
    while (at < bytes && 'a' <= text[at] && text[at] <= 'z') at++;
    return at == bytes;
}

/* BPE: joins the neighbours of the best rank, the leftmost among equals, until none can be. */
static void work_out(wb_words *words, word *entry, const uint8_t *text) {
    int32_t *ids = entry->ids;
    size_t count = entry->bytes;
    for (size_t i = 0; i < count; i++) ids[i] = words->byte_ids[text[i]];
    for (;; count--) {
        const ranked *best = NULL;
        size_t at = 0;
        for (size_t i = 0; i + 1 < count; i++) {
            const ranked *found = merge_of(words, ids[i], ids[i + 1]);
            if (found->rank && (!best || found->rank < best->rank)) best = found, at = i;
        }
        if (!best) break;
        ids[at] = best->merge.joined;
        memmove(ids + at + 1, ids + at + 2, (count - at - 2) * sizeof *ids);
    }
    entry->count = (uint8_t)count;
    entry->known = true;
}

/* Adds the word if it is new. 0 if it cannot be kept. */
static uint32_t place_of(wb_words *words, const uint8_t *text, size_t bytes) {
    if (bytes > LONGEST_WORD) return 0;
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes; i++) hash = (hash + text[i] + 1) * SPREAD;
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
    if (words->merge_slots > 1 && is_plain(text, bytes)) work_out(words, added, text);
    words->slots[slot] = words->used;
    words->used += (uint32_t)cells_for(bytes);
    words->stored++;
    return words->slots[slot];
}

static size_t end_of_word(const wb_words *words, const uint8_t *text, size_t start, size_t bytes) {
    size_t at = start + 1;
    while (at + 1 < bytes &&
           !(words->between[text[at - 1]][text[at]] | words->ahead[text[at]][text[at + 1]]))
        at++;
    return at + 1 < bytes ? at : bytes;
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
