/* What each token's text tells. It is in C so that a server can read its own vocabulary. */
#include <stdio.h>
#include <string.h>

#include "api/adaptive.h"
#include "base/drafter.h"
#include "drafters/adaptive/letters.h"

/* Words that the sample uses this often are kinds of their own: mostly articles and the like. */
enum { COMMON = 12, LONGEST_NUMBER = 9 };

typedef struct {
    const uint8_t *start, *end;
} text;

static text piece(const wb_pieces *pieces, size_t i) {
    const uint8_t *bytes = (const uint8_t *)pieces->bytes;
    return (text){bytes + (i ? pieces->ends[i - 1] : 0), bytes + pieces->ends[i]};
}

static size_t length_of(text t) { return (size_t)(t.end - t.start); }

static text without_space(text t) {
    return (text){t.start + (length_of(t) > 1 && *t.start == ' '), t.end};
}

/* Of the characters in lower case if `folded`, and else of the bytes. */
static uint64_t hash_of(text t, bool folded) {
    uint64_t hash = 1;
    while (t.start < t.end) {
        int32_t byte = *t.start, c = folded ? next_character(&t.start, t.end) : *t.start++;
        hash = (hash ^ (uint32_t)(c < 0    ? -byte
                                  : folded ? lower_case(c)
                                           : c)) *
               11400714819323198485u;
        hash ^= hash >> 32;
    }
    return hash;
}

static uint8_t shape_of(text t) {
    if (memchr(t.start, '\n', length_of(t))) return WB_SHAPE_LINE_END;
    text body = without_space(t);
    bool spaced = body.start != t.start;
    letter_class first = SPACE, last = SPACE;
    unsigned seen = 0;
    while (body.start < body.end) {
        last = class_of(next_character(&body.start, body.end));
        if (!seen) first = last;
        seen |= 1u << last;
    }
    if (!(seen & ~(1u << SPACE))) return WB_SHAPE_SPACE;
    if (seen == 1u << DIGIT) return WB_SHAPE_NUMBER;
    if (last == UPPER || last == LOWER) {
        if (first == UPPER) return spaced ? WB_SHAPE_NAME : WB_SHAPE_CAPITAL;
        return spaced ? WB_SHAPE_WORD : WB_SHAPE_TAIL;
    }
    if (first == BROKEN || last == BROKEN) return WB_SHAPE_BYTES;
    return seen >> UPPER ? WB_SHAPE_LETTERS : WB_SHAPE_SIGN;
}

static uint8_t brackets_of(text t) {
    uint8_t odd = 0;
    while (t.start < t.end) {
        bool bold = length_of(t) > 1 && !memcmp(t.start, "**", 2);
        t.start += bold;
        odd ^= bracket_of(next_character(&t.start, t.end)) | (bold ? 8 : 0);
    }
    return odd;
}

/* Tokens by the hash of their text. Two texts with one 64-bit hash would pass for the same. */
typedef struct {
    uint64_t hash;
    int32_t token;
    bool used;
} entry;

typedef struct {
    entry *entries;
    size_t size;
} token_table;

static entry *find(token_table table, uint64_t hash) {
    size_t at = hash % table.size;
    while (table.entries[at].used && table.entries[at].hash != hash) at = (at + 1) % table.size;
    return &table.entries[at];
}

static int32_t token_for(token_table exact, text t) {
    const entry *found = find(exact, hash_of(t, false));
    return found->used ? found->token : NO_TOKEN;
}

static int32_t successor_of(token_table exact, text t) {
    text digits = without_space(t);
    if (length_of(digits) > LONGEST_NUMBER) return NO_TOKEN;
    int number = 0;
    for (const uint8_t *at = digits.start; at < digits.end; at++) {
        if (!within(*at, '0', '9')) return NO_TOKEN;
        number = 10 * number + *at - '0';
    }
    uint8_t next[LONGEST_NUMBER + 4];
    const char *space = digits.start == t.start ? "" : " ";
    int length = snprintf((char *)next, sizeof next, "%s%d", space, number + 1);
    return token_for(exact, (text){next, next + length});
}

static wb_word describe(text t, uint32_t uses, token_table exact) {
    uint8_t shape = shape_of(t);
    text ending = {length_of(t) > 3 ? t.end - 3 : t.start, t.end};
    bool is_sign = shape > WB_SHAPE_NUMBER, is_number = shape == WB_SHAPE_NUMBER;
    wb_word word = {
        .successor = is_number ? successor_of(exact, t) : NO_TOKEN,
        .kind = is_sign || (uses >= COMMON && !is_number) ? (uint16_t)hash_of(t, false) : shape,
        .ending = (uint16_t)hash_of(ending, false),
        .shape = shape,
        .sort = shape,
        .brackets = is_sign ? brackets_of(t) : 0,
    };
    for (int i = 0; i < WB_ADAPTIVE_QUOTED; i++) word.quoted[i] = NO_TOKEN;
    return word;
}

wb_status wb_describe_words(const wb_pieces *vocabulary, const wb_pieces *named,
                            const int32_t *sample, size_t sample_length, wb_word *words,
                            wb_job *job) {
    size_t count = vocabulary->count, size = 2 * count + 1;
    if (count > WB_MAX_TOKEN || named->count > WB_ADAPTIVE_SORTS - WB_SHAPES)
        return wb_fail(job, WB_BAD_INPUT, "the vocabulary or its named pieces are too many");
    entry *entries = wb_calloc(1, 2 * size * sizeof *entries + count * sizeof(uint32_t));
    if (!entries) return WB_NO_MEMORY;
    token_table exact = {entries, size}, folded = {entries + size, size};
    uint32_t *uses = (uint32_t *)(entries + 2 * size);
    for (size_t i = 0; i < sample_length; i++)
        if ((size_t)sample[i] < count) uses[sample[i]]++;
    for (size_t token = 0; token < count; token++) {
        uint64_t hash = hash_of(piece(vocabulary, token), false);
        *find(exact, hash) = (entry){hash, (int32_t)token, true};
    }
    for (size_t token = 0; token < count; token++) {
        text t = piece(vocabulary, token);
        uint64_t hash = hash_of(without_space(t), true);
        entry *first = find(folded, hash);
        if (!first->used) *first = (entry){hash, (int32_t)token, true};
        words[token] = describe(t, uses[token], exact);
        words[token].folded = first->token;
    }
    for (size_t i = 0; i < named->count; i++) {
        int32_t token = token_for(exact, piece(named, i));
        if (token != NO_TOKEN) words[token].sort = (uint8_t)(WB_SHAPES + i);
    }
    free(entries);
    return WB_OK;
}

int wb_quoted_spelling(const wb_pieces *vocabulary, const wb_word *words,
                       char spelled[WB_ADAPTIVE_SPELLED], int32_t token) {
    static const char RAW[] = "\"\n\r\t", ESCAPED[] = "\"nrt";
    text t = piece(vocabulary, (size_t)token);
    if (words[token].shape <= WB_SHAPE_NUMBER || 2 * length_of(t) >= WB_ADAPTIVE_SPELLED) return 0;
    for (text rest = t; rest.start < rest.end;) {
        /* A token with a backslash is more often quoted already than in need of it. */
        int32_t c = next_character(&rest.start, rest.end);
        if (c < 0 || c == '\\') return 0;
    }
    size_t length = 0;
    spelled[length++] = '0';
    for (const uint8_t *at = t.start; at < t.end; at++) {
        const char *raw = memchr(RAW, *at, sizeof RAW - 1);
        if (raw) spelled[length++] = '\\';
        spelled[length++] = raw ? ESCAPED[raw - RAW] : (char)*at;
    }
    return length > 1 + length_of(t) ? (int)length : 0;
}
