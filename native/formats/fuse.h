/* An immutable map that stores no keys, built like a binary fuse filter (Graf and Lemire, 2022).
 *
 * A key's hash picks three cells, one in each of three neighbouring segments. The cells are filled
 * so that the XOR of a key's three is its value:
 *
 *     segment      0         1         2         3
 *     values   | 0 | 6 | | 0 | 0 | | 3 | 0 | | 0 | 9 |
 *     "the cat"      ^     ^         ^                     6 ^ 0 ^ 3 = 5
 *     "cat sat"                ^     ^             ^       0 ^ 3 ^ 9 = 10
 *
 * A lookup has no probing and no chain to follow, and its reads do not wait for each other. It
 * takes about 1.125 cells a key. The price: nothing can be added, the keys cannot be listed, and
 * an absent key XORs to rubbish. So a second array, `checks`, maps each key in the same way to 64
 * bits of its own hash, which rubbish matches once in 2^64 tries.
 *
 * fuse.c finds the cells' contents. The hashing is that of the fastconstmap library, so that
 * each can read the other's tables. */
#pragma once
#include "base/base.h"

typedef struct {
    uint64_t seed;
    uint32_t segment_length; /* a power of two */
    uint32_t start_segments; /* those in which a key's first cell may lie: all but the last two */
} fuse_shape;

typedef struct {
    fuse_shape shape;
    const uint64_t *values, *checks;
} fuse_map;

typedef struct {
    uint32_t at[3];
} fuse_cells;

static inline uint64_t fuse_cell_count(fuse_shape shape) {
    return ((uint64_t)shape.start_segments + 2) * shape.segment_length;
}

/* MurmurHash3's finaliser. Another seed gives every key other cells. */
static inline uint64_t fuse_hash(fuse_shape shape, uint64_t key) {
    uint64_t hash = key + shape.seed;
    hash = (hash ^ hash >> 33) * 0xFF51AFD7ED558CCD;
    hash = (hash ^ hash >> 33) * 0xC4CEB9FE1A85EC53;
    return hash ^ hash >> 33;
}

static inline uint64_t fuse_check(uint64_t hash) { return hash ^ hash >> 32; }

static inline fuse_cells fuse_cells_of(fuse_shape shape, uint64_t hash) {
    uint32_t length = shape.segment_length, within = length - 1;
    /* The high half of a product maps a hash onto a range without dividing. */
    uint32_t first = (uint32_t)((unsigned __int128)hash * (shape.start_segments * length) >> 64);
    return (fuse_cells){{first, (first + length) ^ ((uint32_t)(hash >> 18) & within),
                         (first + 2 * length) ^ ((uint32_t)hash & within)}};
}

static inline uint64_t fuse_xor(const uint64_t *array, fuse_cells cells) {
    return array[cells.at[0]] ^ array[cells.at[1]] ^ array[cells.at[2]];
}

static inline bool fuse_get(const fuse_map *map, uint64_t key, uint64_t *value) {
    uint64_t hash = fuse_hash(map->shape, key);
    fuse_cells cells = fuse_cells_of(map->shape, hash);
    if (fuse_xor(map->checks, cells) != fuse_check(hash)) return false;
    *value = fuse_xor(map->values, cells);
    return true;
}

/* A map under construction. Begin, add every key once, then solve. Now and then a seed has no
 * solution: begin again with the next attempt number. */
typedef struct {
    fuse_shape shape;
    uint64_t *values, *checks;
    uint8_t *degrees; /* how many keys use each cell */
    uint32_t *peeled; /* cells, in the order in which their keys were taken out */
    uint32_t keys;
    bool crowded; /* a degree overflowed */
} fuse_builder;

#define FUSE_MAX_KEYS 3000000000u
#define FUSE_MAX_ATTEMPTS 100

/* The builder starts zeroed, and is freed whatever happens. */
wb_status fuse_begin(fuse_builder *builder, uint32_t keys, int attempt);
void fuse_add(fuse_builder *builder, uint64_t key, uint64_t value);
wb_status fuse_solve(fuse_builder *builder, bool *solved, wb_job *job);
void fuse_builder_free(fuse_builder *builder);
uint64_t fuse_builder_bytes(uint32_t keys);
