/* The fork's static cache: every follower in one array, and a map from a 2-gram to its stretch.
 *
 *     map      "the cat" -> position 0, length 2      "cat sat" -> position 2, length 1
 *     pairs    | ran, 1 | sat, 3 | on, 3 |
 *
 * The map (fuse.h) stores no keys and the file holds no pointers, so loading is just reading, and
 * the cache takes no more memory than the file. The file is little-endian, and holds in order:
 *
 *     constmap_header
 *     pairs                 int32 token, int32 count; each 2-gram's together, sorted by token
 *     constmap_map_header   the map starts here, and is fastconstmap's VerifiedConstMap
 *     values, checks        `cells` uint64 each
 *     checksum              uint64: FNV-1a of the map up to here. The pairs have none
 *
 * A key is the hash of a 2-gram's eight bytes, and its value is position << 24 | length, both
 * counted in pairs. We read maps of both hashes, and write XXH64. Which the fork writes is not
 * known: one built with fastconstmap 0.9 or earlier would need XXH3. */
#pragma once
#include "base/record.h"
#include "formats/fuse.h"
#include "formats/xxhash8.h"

#define CONSTMAP_MAGIC "ggngcmap"
#define CONSTMAP_LENGTH_BITS 24

typedef struct {
    char magic[8];
    uint64_t pairs, map_bytes;
} constmap_header;

typedef struct {
    char magic[8];
    fuse_shape shape;
    uint32_t cells; /* segments times their length, or 0 for an empty map */
    uint32_t keys;  /* some writers leave it 0 */
} constmap_map_header;

#define CONSTMAP_XXH64_MAGIC "VMAP0001"
#define CONSTMAP_XXH3_MAGIC "VCMP0002"

typedef struct {
    void *buffer;
    size_t size;
    const wb_pair *pairs;
    uint64_t pair_count;
    uint32_t ngrams; /* 0 if the map's writer did not record it */
    int32_t max_token;
    bool uses_xxh3;
    fuse_map map; /* its arrays are NULL if it is empty */
} constmap;

/* Reads the file into one buffer, and checks its sizes, its checksum and every pair. */
wb_status constmap_open(constmap *cache, const char *path, wb_job *job);
/* The same checks in little memory. `facts` gets the counts, and nothing that needs closing. */
wb_status constmap_check(constmap *facts, const char *path, wb_job *job);
/* Safe on a zeroed cache, and after a failed open. */
void constmap_close(constmap *cache);

static inline size_t constmap_bytes(const constmap *cache) { return cache->size; }

/* The eight bytes of the two tokens, as they lie in memory. */
static inline uint64_t constmap_word(int32_t first, int32_t second) {
    return (uint32_t)first | (uint64_t)(uint32_t)second << 32;
}

/* The followers of a 2-gram, sorted by token, or NULL with a length of 0. */
static inline const wb_pair *constmap_find(const constmap *cache, int32_t first, int32_t second,
                                           uint32_t *length) {
    *length = 0;
    if (!cache->map.values) return NULL;
    uint64_t word = constmap_word(first, second), value;
    uint64_t key = cache->uses_xxh3 ? xxh3_of_word(word) : xxh64_of_word(word);
    if (!fuse_get(&cache->map, key, &value)) return NULL;
    uint64_t position = value >> CONSTMAP_LENGTH_BITS;
    uint32_t count = (uint32_t)value & ((1u << CONSTMAP_LENGTH_BITS) - 1);
    /* Without the keys the values cannot be checked on opening, so each is checked on use. */
    if (count == 0 || position + count > cache->pair_count) return NULL;
    *length = count;
    return cache->pairs + position;
}

#define CONSTMAP_CHECKSUM_START 0xCBF29CE484222325

/* Adds bytes to the map's checksum, which is FNV-1a. */
static inline uint64_t constmap_checksum(uint64_t sum, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) sum = (sum ^ ((const uint8_t *)bytes)[i]) * 0x100000001B3;
    return sum;
}
