/* As much of Unicode as the shape of a token needs. The C library's classes would change with the
 * locale, and a rare character in the wrong class only blurs a feature. */
#pragma once
#include "base/base.h"

typedef enum { BROKEN, SPACE, DIGIT, SIGN, UPPER, LOWER, CASELESS } letter_class;

static inline bool within(int32_t c, int32_t first, int32_t last) {
    return first <= c && c <= last;
}

/* The character at `*at`, which moves past it; -1 for a byte that is not part of a whole one. */
static inline int32_t next_character(const uint8_t **at, const uint8_t *end) {
    int32_t c = *(*at)++;
    if (c < 0x80) return c;
    int more = (c >= 0xC0) + (c >= 0xE0) + (c >= 0xF0);
    if (!within(c, 0xC2, 0xF4) || more > end - *at) return -1;
    c &= 0x3F >> more;
    for (int i = 0; i < more; i++) {
        if (((*at)[i] & 0xC0) != 0x80) return -1;
        c = c << 6 | ((*at)[i] & 0x3F);
    }
    *at += more;
    return c;
}

/* For Latin, Greek and Cyrillic. */
static inline int32_t lower_case(int32_t c) {
    if (within(c, 'A', 'Z') || (within(c, 0xC0, 0xDE) && c != 0xD7) || within(c, 0x391, 0x3AB) ||
        within(c, 0x410, 0x42F))
        return c + 32;
    if (within(c, 0x400, 0x40F)) return c + 80;
    if (within(c, 0x139, 0x148) || within(c, 0x179, 0x17E)) return c + (c & 1);
    bool in_pairs = within(c, 0x100, 0x137) || within(c, 0x14A, 0x177) || within(c, 0x48A, 0x4BF) ||
                    within(c, 0x1E00, 0x1EFF);
    return in_pairs ? c | 1 : c;
}

static inline letter_class class_of(int32_t c) {
    static const int32_t SIGNS[][2] = {
        {0, 0x60},        {0x7B, 0xBF},     {0xD7, 0xD7},      {0xF7, 0xF7},     {0x2B0, 0x36F},
        {0x600, 0x61F},   {0x964, 0x965},   {0x2000, 0x2E7F},  {0x3001, 0x3003}, {0x3008, 0x303F},
        {0x30FB, 0x30FB}, {0xE000, 0xF8FF}, {0xFE00, 0xFE6F},  {0xFEFF, 0xFF20}, {0xFF3B, 0xFF40},
        {0xFF5B, 0xFF65}, {0xFFE0, 0xFFFF}, {0x1F000, 0x1FFFF}};
    if (c < 0) return BROKEN;
    if (c == ' ' || within(c, 9, 13) || c == 0xA0 || within(c, 0x2000, 0x200A) || c == 0x3000)
        return SPACE;
    if (within(c, '0', '9') || within(c, 0xFF10, 0xFF19)) return DIGIT;
    if (lower_case(c) != c) return UPPER;
    for (size_t i = 0; i < sizeof SIGNS / sizeof *SIGNS; i++)
        if (within(c, SIGNS[i][0], SIGNS[i][1])) return SIGN;
    return c <= 0x58F || within(c, 0x1E00, 0x1FFF) ? LOWER : CASELESS;
}

/* A bit for the sort of bracket or quote that `c` is, or 0. Bit 3 is left for Markdown's `**`. */
static inline uint8_t bracket_of(int32_t c) {
    if (c == '(' || c == ')' || within(c, 0xFF08, 0xFF09)) return 1;
    if (c == '[' || c == ']') return 2;
    if (c == '{' || c == '}') return 4;
    if (c == '"' || within(c, 0x201C, 0x201D) || c == 0xAB || c == 0xBB) return 16;
    if (c == '`') return 32;
    if (within(c, 0x300A, 0x300F)) return 64;
    return c == '$' ? 128 : 0;
}
