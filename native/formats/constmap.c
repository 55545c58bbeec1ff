#include "formats/constmap.h"

#include "formats/file.h"
#include "formats/pairs.h"

#define WINDOW_BYTES ((size_t)1 << 18)

typedef struct {
    input_file file;
    uint8_t *buffer; /* the whole file if it is being loaded, and else one window */
    bool loading;
    wb_job *job;
} reader;

/* Reads the next window of a section that ends at `end`. */
static wb_status read_window(reader *in, uint64_t offset, uint64_t end, const void **bytes,
                             size_t *size) {
    uint8_t *place = in->loading ? in->buffer + offset : in->buffer;
    *bytes = place;
    *size = end - offset < WINDOW_BYTES ? (size_t)(end - offset) : WINDOW_BYTES;
    TRY(wb_progress(in->job, offset, in->file.size));
    return input_read(&in->file, offset, place, *size, in->job);
}

static wb_status damaged(const reader *in, const char *cause) {
    return wb_fail(in->job, WB_BAD_INPUT, "%s is damaged: %s. " REBUILD_ADVICE, in->file.name,
                   cause);
}

static wb_status read_header(const reader *in, constmap_header *header) {
    const input_file *file = &in->file;
    if (file->size < sizeof *header) {
        return wb_fail(in->job, WB_BAD_INPUT,
                       "%s is cut short: it ends inside its header. " REBUILD_ADVICE, file->name);
    }
    TRY(input_read(file, 0, header, sizeof *header, in->job));
    if (memcmp(header->magic, CONSTMAP_MAGIC, sizeof header->magic) != 0) {
        return wb_fail(in->job, WB_BAD_INPUT, "%s is not a constmap cache; convert it first.",
                       file->name);
    }
    uint64_t room = file->size - sizeof *header;
    if (header->pairs > room / sizeof(wb_pair) ||
        header->map_bytes > room - header->pairs * sizeof(wb_pair)) {
        return wb_fail(in->job, WB_BAD_INPUT,
                       "%s is cut short: its header promises %llu pairs and a map of %llu bytes, "
                       "more than its %llu bytes hold. " REBUILD_ADVICE,
                       file->name, (unsigned long long)header->pairs,
                       (unsigned long long)header->map_bytes, (unsigned long long)file->size);
    }
    if (header->map_bytes != room - header->pairs * sizeof(wb_pair)) {
        return damaged(in, "it is longer than its header says");
    }
    return WB_OK;
}

static wb_status read_pairs(reader *in, uint64_t end, int32_t *max_token) {
    int32_t most = NO_TOKEN;
    size_t size;
    for (uint64_t offset = sizeof(constmap_header); offset < end; offset += size) {
        const void *bytes;
        TRY(read_window(in, offset, end, &bytes, &size));
        const wb_pair *pairs = bytes;
        for (size_t i = 0; i < size / sizeof *pairs; i++) {
            if (!pair_is_valid(pairs[i])) {
                return fail_on_pair(in->job, in->file.name, offset + i * sizeof *pairs, pairs[i]);
            }
            if (pairs[i].token > most) most = pairs[i].token;
        }
    }
    *max_token = most;
    return WB_OK;
}

/* Whether every cell that a hash can pick lies inside the arrays. */
static bool shape_fits(const constmap_map_header *header) {
    uint32_t length = header->shape.segment_length;
    return length > 0 && (length & (length - 1)) == 0 && header->shape.start_segments > 0 &&
           fuse_cell_count(header->shape) == header->cells;
}

static wb_status read_map_header(const reader *in, uint64_t start, constmap_map_header *header) {
    uint64_t size = in->file.size - start, framing = sizeof *header + sizeof(uint64_t);
    if (size < framing) return damaged(in, "its map is too small to have a header");
    TRY(input_read(&in->file, start, header, sizeof *header, in->job));
    if (memcmp(header->magic, CONSTMAP_XXH64_MAGIC, sizeof header->magic) != 0 &&
        memcmp(header->magic, CONSTMAP_XXH3_MAGIC, sizeof header->magic) != 0) {
        return damaged(in, "its map is neither " CONSTMAP_XXH64_MAGIC " nor " CONSTMAP_XXH3_MAGIC);
    }
    if (size - framing != (uint64_t)header->cells * 2 * sizeof(uint64_t) ||
        (header->cells > 0 && !shape_fits(header))) {
        return damaged(in, "its map's header does not match the map's size");
    }
    return WB_OK;
}

static wb_status read_map(reader *in, uint64_t start) {
    uint64_t checksum = CONSTMAP_CHECKSUM_START, stored, end = in->file.size - sizeof stored;
    size_t size;
    for (uint64_t offset = start; offset < end; offset += size) {
        const void *bytes;
        TRY(read_window(in, offset, end, &bytes, &size));
        checksum = constmap_checksum(checksum, bytes, size);
    }
    TRY(input_read(&in->file, end, &stored, sizeof stored, in->job));
    return checksum == stored ? WB_OK : damaged(in, "its map's checksum is wrong");
}

static wb_status read_sections(reader *in, constmap *cache) {
    constmap_header header = {0};
    constmap_map_header map = {0};
    TRY(read_header(in, &header));
    uint64_t map_start = in->file.size - header.map_bytes;
    TRY(read_map_header(in, map_start, &map));
    if (map.keys > map.cells || map.keys > header.pairs) {
        return damaged(in, "its map promises more 2-grams than the file holds");
    }
    in->buffer = wb_malloc(in->loading ? in->file.size : WINDOW_BYTES);
    if (!in->buffer) return WB_NO_MEMORY;
    TRY(read_pairs(in, map_start, &cache->max_token));
    TRY(read_map(in, map_start));

    cache->pair_count = header.pairs;
    cache->ngrams = map.keys;
    cache->uses_xxh3 = memcmp(map.magic, CONSTMAP_XXH3_MAGIC, sizeof map.magic) == 0;
    if (!in->loading) return WB_OK;
    cache->buffer = in->buffer;
    cache->size = in->file.size;
    cache->pairs = (const wb_pair *)(in->buffer + sizeof header);
    const uint64_t *values = (const uint64_t *)(in->buffer + map_start + sizeof map);
    if (map.cells > 0) cache->map = (fuse_map){map.shape, values, values + map.cells};
    return WB_OK;
}

static wb_status read_file(constmap *cache, const char *path, bool loading, wb_job *job) {
    *cache = (constmap){0};
    reader in = {.loading = loading, .job = job};
    TRY(input_open(&in.file, path, job));
    wb_status status = read_sections(&in, cache);
    input_close(&in.file);
    if (!cache->buffer) free(in.buffer);
    return status;
}

wb_status constmap_open(constmap *cache, const char *path, wb_job *job) {
    return read_file(cache, path, true, job);
}

wb_status constmap_check(constmap *facts, const char *path, wb_job *job) {
    return read_file(facts, path, false, job);
}

void constmap_close(constmap *cache) {
    free(cache->buffer);
    *cache = (constmap){0};
}
