/* AddressSanitizer cannot see a read past the end of a mapped file. The fuzzers are linked with
 * --wrap=mmap and --wrap=munmap, so a file is read into a heap block of exactly its size. */
#include <sanitizer/allocator_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/check.h"

void *__real_mmap(void *at, size_t size, int protection, int flags, int descriptor, off_t offset);
int __real_munmap(void *at, size_t size);

void *__wrap_mmap(void *at, size_t size, int protection, int flags, int descriptor, off_t offset) {
    if (descriptor < 0) return __real_mmap(at, size, protection, flags, descriptor, offset);
    void *block = malloc(size);
    CHECK(block && pread(descriptor, block, size, offset) == (ssize_t)size);
    return block;
}

int __wrap_munmap(void *at, size_t size) {
    if (!__sanitizer_get_ownership(at)) return __real_munmap(at, size);
    free(at);
    return 0;
}
