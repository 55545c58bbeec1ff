/* Yann Collet's XXH64 and XXH3 with seed 0, for an input of exactly eight bytes. At that length
 * each is a handful of multiplications, and no two inputs share a hash. */
#pragma once
#include <stdint.h>

static inline uint64_t xxh_rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

static inline uint64_t xxh64_of_word(uint64_t word) {
    const uint64_t prime1 = 0x9E3779B185EBCA87, prime2 = 0xC2B2AE3D27D4EB4F,
                   prime3 = 0x165667B19E3779F9, prime4 = 0x85EBCA77C2B2AE63,
                   prime5 = 0x27D4EB2F165667C5;
    uint64_t hash = (prime5 + sizeof word) ^ (xxh_rotate(word * prime2, 31) * prime1);
    hash = xxh_rotate(hash, 27) * prime1 + prime4;
    hash = (hash ^ hash >> 33) * prime2;
    hash = (hash ^ hash >> 29) * prime3;
    return hash ^ hash >> 32;
}

static inline uint64_t xxh3_of_word(uint64_t word) {
    const uint64_t secret = 0xC73AB174C5ECD5A2, prime = 0x9FB21C651E98DF25;
    uint64_t hash = xxh_rotate(word, 32) ^ secret;
    hash = (hash ^ xxh_rotate(hash, 49) ^ xxh_rotate(hash, 24)) * prime;
    hash = (hash ^ ((hash >> 35) + sizeof word)) * prime;
    return hash ^ hash >> 28;
}
