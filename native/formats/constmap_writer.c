#include "formats/constmap_writer.h"

#include "formats/constmap.h"
#include "formats/file.h"

typedef struct {
    output_file file;
    fuse_builder map;
    uint64_t ngrams, pairs;
    uint64_t ngrams_mapped, pairs_mapped;
    uint64_t checksum;
    wb_job *job;
} writer;

static wb_status write_pairs(void *user, const wb_record *record) {
    writer *out = user;
    out->ngrams++;
    out->pairs += record->length;
    return output_write(&out->file, record->pairs, record->length * sizeof(wb_pair));
}

static wb_status map_record(void *user, const wb_record *record) {
    writer *out = user;
    fuse_add(&out->map, xxh64_of_word(constmap_word(record->key[0], record->key[1])),
             out->pairs_mapped << CONSTMAP_LENGTH_BITS | record->length);
    out->ngrams_mapped++;
    out->pairs_mapped += record->length;
    return WB_OK;
}

static wb_status solve_map(writer *out, const record_source *source) {
    if (out->ngrams > FUSE_MAX_KEYS) {
        return wb_fail(out->job, WB_BAD_INPUT,
                       "A constmap holds at most %u 2-grams; use the llama format.", FUSE_MAX_KEYS);
    }
    for (int attempt = 0; attempt < FUSE_MAX_ATTEMPTS; attempt++) {
        out->ngrams_mapped = out->pairs_mapped = 0;
        TRY(fuse_begin(&out->map, (uint32_t)out->ngrams, attempt));
        TRY(source->each(source, map_record, out, out->job));
        if (out->ngrams_mapped != out->ngrams || out->pairs_mapped != out->pairs) break;
        bool solved;
        TRY(fuse_solve(&out->map, &solved, out->job));
        if (solved) return WB_OK;
    }
    return wb_fail(out->job, WB_BAD_INPUT,
                   "Cannot write %s: its source changed while it was being read. Try again.",
                   out->file.name);
}

static wb_status write_checksummed(writer *out, const void *bytes, size_t size) {
    for (size_t done = 0, step; done < size; done += step) {
        step = size - done < OUTPUT_BUFFER_BYTES ? size - done : OUTPUT_BUFFER_BYTES;
        out->checksum = constmap_checksum(out->checksum, (const char *)bytes + done, step);
        TRY(output_write(&out->file, (const char *)bytes + done, step));
    }
    return WB_OK;
}

static wb_status write_sections(writer *out, const record_source *source) {
    constmap_header header = {0};
    TRY(output_write(&out->file, &header, sizeof header));
    TRY(source->each(source, write_pairs, out, out->job));
    if (out->ngrams > 0) TRY(solve_map(out, source));

    constmap_map_header map_header = {.shape = out->map.shape,
                                      .cells = (uint32_t)fuse_cell_count(out->map.shape),
                                      .keys = (uint32_t)out->ngrams};
    memcpy(map_header.magic, CONSTMAP_XXH64_MAGIC, sizeof map_header.magic);
    size_t array_bytes = map_header.cells * sizeof(uint64_t);
    TRY(write_checksummed(out, &map_header, sizeof map_header));
    TRY(write_checksummed(out, out->map.values, array_bytes));
    TRY(write_checksummed(out, out->map.checks, array_bytes));
    TRY(output_write(&out->file, &out->checksum, sizeof out->checksum));
    TRY(output_flush(&out->file));

    memcpy(header.magic, CONSTMAP_MAGIC, sizeof header.magic);
    header.pairs = out->pairs;
    header.map_bytes = sizeof map_header + 2 * array_bytes + sizeof out->checksum;
    return write_at(out->file.descriptor, out->file.name, 0, &header, sizeof header, out->job);
}

wb_status constmap_write(const record_source *source, const char *path, wb_job *job) {
    writer out = {.checksum = CONSTMAP_CHECKSUM_START, .job = job};
    TRY(output_open(&out.file, path, job));
    wb_status status = write_sections(&out, source);
    fuse_builder_free(&out.map);
    if (status == WB_OK) return output_finish(&out.file);
    output_abandon(&out.file);
    return status;
}
