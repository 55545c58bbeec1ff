/* Makes a start cold by dropping one file from the page cache, and checks that it went. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/hardware.h"
#include "base/base.h"

typedef struct {
    int descriptor;
    void *start;
    size_t bytes;
} mapping;

/* Mapping a file reads none of it. */
static wb_status map_file(const char *path, mapping *file, wb_job *job) {
    struct stat status;
    *file = (mapping){open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), MAP_FAILED, 0};
    if (file->descriptor >= 0 && fstat(file->descriptor, &status) == 0) {
        file->bytes = (size_t)status.st_size;
        file->start = mmap(NULL, file->bytes, PROT_READ, MAP_SHARED, file->descriptor, 0);
    }
    if (file->start != MAP_FAILED) return WB_OK;
    int cause = errno;
    if (file->descriptor >= 0) close(file->descriptor);
    return wb_fail(job, WB_IO_ERROR, "Cannot map %s: %s.", path, strerror(cause));
}

static void unmap_file(mapping *file) {
    munmap(file->start, file->bytes);
    close(file->descriptor);
}

wb_status wb_file_evict(const char *path, wb_job *job) {
    mapping file;
    TRY(map_file(path, &file, job));
    /* A page that has not been written out yet cannot be dropped. */
    fsync(file.descriptor);
#ifdef __APPLE__
    int cause = msync(file.start, file.bytes, MS_INVALIDATE) == 0 ? 0 : errno;
#else
    int cause = posix_fadvise(file.descriptor, 0, 0, POSIX_FADV_DONTNEED);
#endif
    unmap_file(&file);
    return cause ? wb_fail(job, WB_IO_ERROR, "Cannot evict %s: %s.", path, strerror(cause)) : WB_OK;
}

wb_status wb_file_resident(const char *path, double *share, wb_job *job) {
    mapping file;
    TRY(map_file(path, &file, job));
    size_t page = (size_t)sysconf(_SC_PAGESIZE), pages = (file.bytes + page - 1) / page, held = 0;
    unsigned char *flags = wb_malloc(pages);
    wb_status status = flags ? WB_OK : WB_NO_MEMORY;
    /* The flags are signed on macOS and unsigned on Linux. */
    if (flags && mincore(file.start, file.bytes, (void *)flags) != 0)
        status = wb_fail(job, WB_IO_ERROR, "Cannot inspect %s: %s.", path, strerror(errno));
    for (size_t i = 0; status == WB_OK && i < pages; i++) held += flags[i] & 1;
    *share = (double)held / (double)pages;
    free(flags);
    unmap_file(&file);
    return status;
}
