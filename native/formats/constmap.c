#include "formats/constmap.h"

#include "formats/file.h"
#include "formats/pairs.h"

#define CHECKSUM_STRIDE ((size_t)1 << 22)

wb_status constmap_checksum(uint64_t *checksum, const void *bytes, size_t size, wb_job *job) {
    uint64_t sum = *checksum;
    for (size_t at = 0; at < size;) {
        TRY(wb_progress(job, at, size));
        size_t end = size - at < CHECKSUM_STRIDE ? size : at + CHECKSUM_STRIDE;
        for (; at < end; at++) sum = (sum ^ ((const uint8_t *)bytes)[at]) * 0x100000001B3;
    }
    *checksum = sum;
    return WB_OK;
}

static wb_status damaged(const input_file *file, const char *cause, wb_job *job) {
    return wb_fail(job, WB_BAD_INPUT, "%s is damaged: %s. " REBUILD_ADVICE, file->name, cause);
}

static wb_status read_header(const input_file *file, constmap_header *header, wb_job *job) {
    if (file->size < sizeof *header) {
        return wb_fail(job, WB_BAD_INPUT,
                       "%s is cut short: it ends inside its header. " REBUILD_ADVICE, file->name);
    }
    TRY(input_read(file, 0, header, sizeof *header, job));
    if (memcmp(header->magic, CONSTMAP_MAGIC, sizeof header->magic) != 0) {
        return wb_fail(job, WB_BAD_INPUT, "%s is not a constmap cache; convert it first.",
                       file->name);
    }
    uint64_t room = file->size - sizeof *header;
    if (header->pairs > room / sizeof(wb_pair) ||
        header->map_bytes > room - header->pairs * sizeof(wb_pair)) {
        return wb_fail(job, WB_BAD_INPUT,
                       "%s is cut short: its header promises %llu pairs and a map of %llu bytes, "
                       "more than its %llu bytes hold. " REBUILD_ADVICE,
                       file->name, (unsigned long long)header->pairs,
                       (unsigned long long)header->map_bytes, (unsigned long long)file->size);
    }
    if (header->map_bytes != room - header->pairs * sizeof(wb_pair)) {
        return damaged(file, "it is longer than its header says", job);
    }
    return WB_OK;
}

static wb_status check_pairs(constmap *cache, const input_file *file, wb_job *job) {
    int32_t max_token = NO_TOKEN;
    for (uint64_t i = 0; i < cache->pair_count; i++) {
        wb_pair pair = cache->pairs[i];
        if (!pair_is_valid(pair)) {
            return fail_on_pair(job, file->name, sizeof(constmap_header) + i * sizeof pair, pair);
        }
        if (pair.token > max_token) max_token = pair.token;
    }
    cache->max_token = max_token;
    return WB_OK;
}

/* Whether every cell that a hash can pick lies inside the arrays. */
static bool shape_fits(const constmap_map_header *header) {
    uint32_t length = header->shape.segment_length;
    return length > 0 && (length & (length - 1)) == 0 && header->shape.start_segments > 0 &&
           fuse_cell_count(header->shape) == header->cells;
}

static wb_status attach_map(constmap *cache, uint64_t size, const input_file *file, wb_job *job) {
    const constmap_map_header *header = (const void *)(cache->pairs + cache->pair_count);
    uint64_t framing = sizeof *header + sizeof(uint64_t);
    if (size < framing) return damaged(file, "its map is too small to have a header", job);
    cache->uses_xxh3 = memcmp(header->magic, CONSTMAP_XXH3_MAGIC, sizeof header->magic) == 0;
    if (!cache->uses_xxh3 && memcmp(header->magic, CONSTMAP_XXH64_MAGIC, sizeof header->magic)) {
        return damaged(file, "its map is neither " CONSTMAP_XXH64_MAGIC " nor " CONSTMAP_XXH3_MAGIC,
                       job);
    }
    if (size - framing != (uint64_t)header->cells * 2 * sizeof(uint64_t) ||
        (header->cells > 0 && !shape_fits(header))) {
        return damaged(file, "its map's header does not match the map's size", job);
    }
    if (header->keys > header->cells || header->keys > cache->pair_count) {
        return damaged(file, "its map promises more 2-grams than the file holds", job);
    }
    const uint64_t *values = (const uint64_t *)(header + 1), *checks = values + header->cells;
    uint64_t checksum = CONSTMAP_CHECKSUM_START;
    TRY(constmap_checksum(&checksum, header, size - sizeof checksum, job));
    if (checksum != checks[header->cells]) return damaged(file, "its map's checksum is wrong", job);

    cache->ngrams = header->keys;
    if (header->cells > 0) cache->map = (fuse_map){header->shape, values, checks};
    return WB_OK;
}

static wb_status load(constmap *cache, const input_file *file, wb_job *job) {
    constmap_header header = {0};
    TRY(read_header(file, &header, job));
    cache->size = file->size;
    cache->buffer = wb_malloc(cache->size);
    if (!cache->buffer) return WB_NO_MEMORY;
    TRY(input_read(file, 0, cache->buffer, cache->size, job));
    cache->pairs = (const wb_pair *)((const char *)cache->buffer + sizeof header);
    cache->pair_count = header.pairs;
    TRY(check_pairs(cache, file, job));
    return attach_map(cache, header.map_bytes, file, job);
}

wb_status constmap_open(constmap *cache, const char *path, wb_job *job) {
    *cache = (constmap){0};
    input_file file;
    TRY(input_open(&file, path, job));
    wb_status status = load(cache, &file, job);
    input_close(&file);
    if (status != WB_OK) constmap_close(cache);
    return status;
}

void constmap_close(constmap *cache) {
    free(cache->buffer);
    *cache = (constmap){0};
}
