#include "formats/llama.h"

#include "formats/pairs.h"

#define READ_BYTES ((size_t)1 << 18)

typedef struct {
    int32_t key[WB_MAX_NGRAM];
    int32_t length;
} record_head;

/* A window on the file, which slides forward and grows to hold the longest record. */
typedef struct {
    input_file file;
    uint64_t offset; /* in the file, of buffer[start] */
    uint8_t *buffer;
    size_t start, end, capacity;
    wb_job *job;
} window;

static wb_status refill(window *in, size_t needed) {
    size_t kept = in->end - in->start;
    if (kept) memmove(in->buffer, in->buffer + in->start, kept);
    in->start = 0;
    in->end = kept;
    if (needed > in->capacity) {
        size_t capacity = needed > READ_BYTES ? needed : READ_BYTES;
        uint8_t *buffer = wb_realloc(in->buffer, capacity);
        if (!buffer) return WB_NO_MEMORY;
        in->buffer = buffer;
        in->capacity = capacity;
    }
    uint64_t unread = in->file.size - in->offset - kept;
    size_t size = unread < in->capacity - kept ? (size_t)unread : in->capacity - kept;
    TRY(input_read(&in->file, in->offset + kept, in->buffer + kept, size, in->job));
    in->end += size;
    return wb_progress(in->job, in->offset, in->file.size);
}

/* Brings the next `size` bytes of the file into the window. */
static inline wb_status need(window *in, size_t size, const char *part) {
    if (size <= in->end - in->start) return WB_OK;
    if (size <= in->file.size - in->offset) return refill(in, size);
    return wb_fail(in->job, WB_BAD_INPUT,
                   "%s is cut short: it ends inside the %s of the record at byte "
                   "%llu. " REBUILD_ADVICE,
                   in->file.name, part, (unsigned long long)in->offset);
}

static wb_status check_head(const window *in, const record_head *head) {
    int order = WB_MAX_NGRAM;
    while (order > 1 && head->key[order - 1] == NO_TOKEN) order--;
    for (int i = 0; i < order; i++) {
        if (token_is_valid(head->key[i])) continue;
        return fail_on_token(in->job, in->file.name, in->offset + i * sizeof(int32_t),
                             head->key[i]);
    }
    if (head->length > 0 && head->length <= WB_MAX_TOKEN + 1) return WB_OK;
    return wb_fail(in->job, WB_BAD_INPUT,
                   "%s is damaged or is not a cache: the record at byte %llu has a follower count "
                   "of %d. " REBUILD_ADVICE,
                   in->file.name, (unsigned long long)in->offset, head->length);
}

static wb_status visit_records(window *in, wb_record_fn visit, void *user) {
    while (in->offset < in->file.size) {
        record_head head;
        TRY(need(in, sizeof head, "key"));
        memcpy(&head, in->buffer + in->start, sizeof head);
        TRY(check_head(in, &head));

        size_t size = sizeof head + (size_t)head.length * sizeof(wb_pair);
        TRY(need(in, size, "followers"));
        wb_record record = {.length = (uint32_t)head.length,
                            .pairs = (const wb_pair *)(in->buffer + in->start + sizeof head)};
        memcpy(record.key, head.key, sizeof record.key);
        size_t bad = first_invalid_pair(record.pairs, record.length);
        if (bad < record.length) {
            uint64_t offset = in->offset + sizeof head + bad * sizeof(wb_pair);
            return fail_on_pair(in->job, in->file.name, offset, record.pairs[bad]);
        }

        TRY(visit(user, &record));
        in->start += size;
        in->offset += size;
    }
    return WB_OK;
}

wb_status llama_each_record(const char *path, wb_record_fn visit, void *user, wb_job *job) {
    window in = {.job = job};
    TRY(input_open(&in.file, path, job));
    wb_status status = visit_records(&in, visit, user);
    free(in.buffer);
    input_close(&in.file);
    return status;
}

wb_status llama_writer_open(llama_writer *writer, const char *path, wb_job *job) {
    return output_open(&writer->file, path, job);
}

wb_status llama_writer_add(void *writer, const wb_record *record) {
    output_file *file = &((llama_writer *)writer)->file;
    if (record->length == 0) return WB_OK; /* llama.cpp aborts on a record without followers */
    record_head head = {.length = (int32_t)record->length};
    memcpy(head.key, record->key, sizeof head.key);
    TRY(output_write(file, &head, sizeof head));
    return output_write(file, record->pairs, record->length * sizeof(wb_pair));
}

wb_status llama_writer_finish(llama_writer *writer) { return output_finish(&writer->file); }

void llama_writer_abandon(llama_writer *writer) { output_abandon(&writer->file); }
