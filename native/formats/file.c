#include "formats/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_NAME 250
/* Small enough to notice a cancellation soon, and far below the 2 GB that macOS accepts. */
#define LARGEST_TRANSFER ((size_t)1 << 24)

static size_t next_transfer(size_t size) {
    return size < LARGEST_TRANSFER ? size : LARGEST_TRANSFER;
}

const char *file_name_for_messages(const char *path) {
    size_t length = strlen(path);
    return length > LONGEST_NAME ? path + length - LONGEST_NAME : path;
}

wb_status input_open(input_file *file, const char *path, wb_job *job) {
    *file = (input_file){.name = file_name_for_messages(path)};
    /* Without O_NONBLOCK, opening a named pipe would wait for ever. */
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0) {
        return wb_fail(job, WB_BAD_INPUT, "Cannot open %s: %s. Check the path.", file->name,
                       strerror(errno));
    }
    struct stat about;
    if (fstat(file->descriptor, &about) != 0 || !S_ISREG(about.st_mode)) {
        input_close(file);
        return wb_fail(job, WB_BAD_INPUT, "%s is a folder, pipe or device; name a cache file.",
                       file->name);
    }
    file->size = (uint64_t)about.st_size;
    return WB_OK;
}

wb_status input_read(const input_file *file, uint64_t offset, void *bytes, size_t size,
                     wb_job *job) {
    for (size_t done = 0; done < size;) {
        if (job->cancel) return WB_CANCELLED;
        ssize_t got = pread(file->descriptor, (char *)bytes + done, next_transfer(size - done),
                            (off_t)(offset + done));
        if (got < 0 && errno == EINTR) continue;
        if (got <= 0) {
            return wb_fail(job, WB_IO_ERROR, "Cannot read %s: %s.", file->name,
                           got < 0 ? strerror(errno) : "it shrank while it was being read");
        }
        done += (size_t)got;
    }
    return WB_OK;
}

void input_close(input_file *file) {
    if (file->descriptor >= 0) close(file->descriptor);
    file->descriptor = -1;
}

wb_status fail_to_write(wb_job *job, const char *name) {
    bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return wb_fail(job, WB_IO_ERROR, "Cannot write %s: %s. %s", name, strerror(errno),
                   full ? "Free some disk space or write to another disk."
                        : "Choose a folder that you can write to.");
}

wb_status write_at(int descriptor, const char *name, uint64_t offset, const void *bytes,
                   size_t size, wb_job *job) {
    for (size_t done = 0; done < size;) {
        if (job->cancel) return WB_CANCELLED;
        ssize_t put = pwrite(descriptor, (const char *)bytes + done, next_transfer(size - done),
                             (off_t)(offset + done));
        if (put < 0 && errno == EINTR) continue;
        if (put < 0) return fail_to_write(job, name);
        done += (size_t)put;
    }
    return WB_OK;
}

wb_status output_open(output_file *file, const char *path, wb_job *job) {
    *file = (output_file){.job = job, .buffer = wb_malloc(OUTPUT_BUFFER_BYTES)};
    if (!file->buffer) return WB_NO_MEMORY;
    snprintf(file->name, sizeof file->name, "%s", file_name_for_messages(path));
    file->descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file->descriptor >= 0) return WB_OK;
    wb_status status = fail_to_write(job, file->name);
    output_abandon(file);
    return status;
}

static wb_status append(output_file *file, const void *bytes, size_t size) {
    TRY(write_at(file->descriptor, file->name, file->flushed, bytes, size, file->job));
    file->flushed += size;
    return WB_OK;
}

wb_status output_flush(output_file *file) {
    TRY(append(file, file->buffer, file->buffered));
    file->buffered = 0;
    return WB_OK;
}

wb_status output_write_through(output_file *file, const void *bytes, size_t size) {
    TRY(output_flush(file));
    return size < OUTPUT_BUFFER_BYTES ? output_write(file, bytes, size) : append(file, bytes, size);
}

wb_status output_finish(output_file *file) {
    wb_status status = output_flush(file);
    /* A network disk may report that it is full only now. */
    if (close(file->descriptor) != 0 && status == WB_OK) {
        status = fail_to_write(file->job, file->name);
    }
    file->descriptor = -1;
    output_abandon(file);
    return status;
}

void output_abandon(output_file *file) {
    if (file->buffer && file->descriptor >= 0) close(file->descriptor);
    free(file->buffer);
    file->buffer = NULL;
}
