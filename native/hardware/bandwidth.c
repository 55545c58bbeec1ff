/* Memory bandwidth as generation meets it: threads stream through a block far larger than any
 * cache, reading every byte and writing none. They claim it a chunk at a time, because with equal
 * shares the fast cores would sit waiting for the slow ones. */
#include <pthread.h>
#include <stdatomic.h>
#ifdef __APPLE__
#include <pthread/qos.h>
#endif

#include "api/hardware.h"
#include "base/base.h"

/* A matrix kernel walks several rows at once, and so keeps more loads in flight than one
 * stream would. So do we. */
#define STREAMS 4
#define LINE_WORDS 8
#define BLOCK_WORDS (STREAMS * LINE_WORDS)
/* About a megabyte. Streams a power of two apart would compete for the same cache sets. */
#define CHUNK_WORDS (4001 * BLOCK_WORDS)

struct wb_buffer {
    uint64_t *words;
    size_t count;
};

typedef struct {
    const uint64_t *words;
    size_t chunk_words, chunks;
    uint64_t claims; /* chunks times passes */
    const volatile int *cancel;
    _Atomic uint64_t next_claim, sum;
} shared_work;

wb_status wb_buffer_new(uint64_t bytes, wb_buffer **out, wb_job *job) {
    wb_buffer *buffer = wb_malloc(sizeof *buffer);
    uint64_t *words = buffer ? wb_malloc(bytes ? bytes : 1) : NULL;
    if (!words) {
        free(buffer);
        return wb_fail(job, WB_NO_MEMORY, "No room for a buffer of %.0f MB; free some memory.",
                       (double)bytes / 1e6);
    }
    *buffer = (wb_buffer){words, bytes / sizeof *words};
    /* Pages never written would all be the one page of zeros, which sits in the cache. */
    for (size_t i = 0; i < buffer->count; i++) words[i] = i;
    *out = buffer;
    return WB_OK;
}

void wb_buffer_free(wb_buffer *buffer) {
    if (buffer) free(buffer->words);
    free(buffer);
}

static uint64_t sum_of(const uint64_t *words, size_t count) {
    size_t stride = count / STREAMS;
    uint64_t lanes[LINE_WORDS] = {0}, sum = 0;
    for (size_t at = 0; at < stride; at += LINE_WORDS)
        for (size_t stream = 0; stream < STREAMS; stream++)
            for (size_t i = 0; i < LINE_WORDS; i++) lanes[i] += words[stream * stride + at + i];
    for (size_t i = 0; i < LINE_WORDS; i++) sum += lanes[i];
    return sum;
}

static void *read_chunks(void *argument) {
    shared_work *work = argument;
#ifdef __APPLE__
    /* Asks for a performance core. */
    pthread_set_qos_class_self_np(QOS_CLASS_USER_INTERACTIVE, 0);
#endif
    uint64_t sum = 0, claim;
    while (!*work->cancel && (claim = work->next_claim++) < work->claims)
        sum += sum_of(work->words + claim % work->chunks * work->chunk_words, work->chunk_words);
    work->sum += sum;
    return NULL;
}

wb_status wb_buffer_read(const wb_buffer *buffer, uint64_t bytes, int threads, int passes,
                         wb_reading *reading, wb_job *job) {
    size_t words = bytes / sizeof(uint64_t);
    if (threads < 1 || threads > WB_MAX_READERS || passes < 1 || words > buffer->count)
        return wb_fail(job, WB_BAD_INPUT, "Read within the buffer, with 1 to %d threads.",
                       WB_MAX_READERS);
    size_t chunk_words = words / (size_t)threads / BLOCK_WORDS * BLOCK_WORDS;
    if (chunk_words > CHUNK_WORDS) chunk_words = CHUNK_WORDS;
    size_t chunks = chunk_words ? words / chunk_words : 0;
    shared_work work = {.words = buffer->words,
                        .chunk_words = chunk_words,
                        .chunks = chunks,
                        .claims = chunks * (uint64_t)passes,
                        .cancel = &job->cancel};

    pthread_t readers[WB_MAX_READERS];
    int started = 0;
    uint64_t start = wb_now_ns();
    while (started < threads && pthread_create(&readers[started], NULL, read_chunks, &work) == 0)
        started++;
    for (int i = 0; i < started; i++) pthread_join(readers[i], NULL);
    uint64_t read = work.claims * chunk_words * sizeof(uint64_t);
    *reading = (wb_reading){read, wb_now_ns() - start, work.sum};
    if (started < threads)
        return wb_fail(job, WB_IO_ERROR, "The system would not start %d threads.", threads);
    return wb_progress(job, 1, 1);
}
