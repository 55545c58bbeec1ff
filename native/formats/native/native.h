/* Our own static cache: mapped into memory and used as it lies. Lookups check every offset, so
 * opening need not read the file to be safe from it. Replace a file by renaming a new one over it:
 * cutting a mapped one short ends its reader with SIGBUS.
 *
 * The file is little-endian, a word is 8 bytes, and it holds in order:
 *
 *     header   a native_header, of 128 bytes. checksum.h has its two checksums' formula
 *     body     for each first token, its lists of followers and then its slots
 *     rows     a native_row for each first token
 *     filter   a power-of-two number of words, holding the 2-grams whose answer flag is set
 *
 * A token's key is token * 1296121 mod 2^21, and slots are in order of their second token's key.
 * A slot lies at its home, start + (key * homes >> 21), or after it with no empty slot between. An
 * empty slot is all ones, and a row ends with one. From the top bit down, a slot holds the key
 * (21 bits), a kind (2), the answer flag (1) and 40 bits:
 *
 *     kind       the 40 bits                      the list
 *     0 lone     token (21), count (19)           none
 *     1 near     best token (21), distance (19)   narrow, with the length in place of the first key
 *     2 narrow   length (10), distance (30)       a uint32 a follower: key (21), count (11)
 *     3 wide     zeros (10), distance (30)        a uint32 length, then key << 11 and count each
 *
 * A distance counts 4-byte units back from the row's first slot. A list starts with its best
 * follower (the largest count, then the lowest token), and the rest are in order of key.
 *
 * The answer flag is set if the followers total at least 2 and the best has at least half, which is
 * when llama.cpp drafts from the static cache alone. For the filter, h is (first << 21 | second) *
 * 0x9e3779b97f4a7c15, then h ^= h >> 29; word h mod words has the bits h >> 58, h >> 52 & 63 and
 * h >> 46 & 63 set. A body holds at most 32 GB, and the lists of one first token 4 GB. */
#pragma once
#include "base/record.h"

#define NATIVE_MAGIC "PLWBNGRM"
enum { NATIVE_VERSION = 1 };

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t max_token;
    uint8_t fingerprint[32]; /* of the tokenizer; zeros if unknown */
    uint64_t ngrams, pairs;
    uint64_t body_words; /* each section's length in 8-byte words, in the file's order */
    uint64_t rows;
    uint64_t filter_words;
    uint64_t checksum;        /* of all that follows the header */
    uint64_t reserved[3];     /* zeros */
    uint64_t header_checksum; /* of all the above */
} native_header;

/* Where the 2-grams that begin with one token are. */
typedef struct {
    uint32_t start; /* the first slot, as a word of the body */
    uint32_t homes; /* over how many slots the second tokens are spread; 0 if there are none */
} native_row;

typedef struct {
    const native_header *header;
    const uint64_t *body, *filter;
    const native_row *rows;
    uint64_t body_words, row_count, filter_mask;
    size_t bytes;
    char path[256]; /* for errors */
} native_cache;

wb_status native_open(native_cache *cache, const char *path, wb_job *job);
void native_close(native_cache *cache);
/* Reads all of it: the checksum, and that every lookup will find what is stored. */
wb_status native_verify(const native_cache *cache, wb_job *job);
/* In order of key, with followers in order of token. */
wb_status native_each_record(const native_cache *cache, wb_record_fn visit, void *user,
                             wb_job *job);

typedef struct native_writer native_writer;

/* `fingerprint` may be NULL. The job must outlive the writer. */
wb_status native_writer_open(native_writer **writer, const char *path,
                             const uint8_t fingerprint[32], wb_job *job);
/* Takes 2-grams in order of key, each with its followers in order of token. */
wb_status native_writer_add(void *writer, const wb_record *record);
/* Both of these free the writer. */
wb_status native_writer_finish(native_writer *writer);
void native_writer_abandon(native_writer *writer);
