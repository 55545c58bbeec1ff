/* Reading and writing files, with errors that name the file and the cause. */
#pragma once
#include <string.h>

#include "base/base.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The cache formats are little-endian and are used as they lie."
#endif

typedef struct {
    int descriptor;
    uint64_t size;
    const char *name; /* for messages */
} input_file;

/* The end of a path, short enough to leave room in a message for the cause. */
const char *file_name_for_messages(const char *path);

wb_status input_open(input_file *file, const char *path, wb_job *job);
wb_status input_read(const input_file *file, uint64_t offset, void *bytes, size_t size,
                     wb_job *job);
void input_close(input_file *file);

/* Reports errno as the reason why `name` could not be written. */
wb_status fail_to_write(wb_job *job, const char *name);
wb_status write_at(int descriptor, const char *name, uint64_t offset, const void *bytes,
                   size_t size, wb_job *job);

#define OUTPUT_BUFFER_BYTES (1u << 18)

/* A buffered file. Making the write atomic is left to the caller, who renames it when whole. */
typedef struct {
    int descriptor;
    uint64_t flushed;
    size_t buffered;
    uint8_t *buffer;
    wb_job *job;
    char name[256];
} output_file;

wb_status output_open(output_file *file, const char *path, wb_job *job);
wb_status output_flush(output_file *file);
wb_status output_write_through(output_file *file, const void *bytes, size_t size);
/* Flushes and closes; the file is closed even if that fails. */
wb_status output_finish(output_file *file);
/* Closes without flushing. Safe after a failed open or a finish. */
void output_abandon(output_file *file);

static inline wb_status output_write(output_file *file, const void *bytes, size_t size) {
    if (size > OUTPUT_BUFFER_BYTES - file->buffered) return output_write_through(file, bytes, size);
    memcpy(file->buffer + file->buffered, bytes, size);
    file->buffered += size;
    return WB_OK;
}
