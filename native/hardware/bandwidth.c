/* Memory bandwidth as generation meets it: each thread streams through its own share of a
 * block far larger than any cache, reading every byte and writing none. */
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

struct wb_buffer {
    uint64_t *words;
    size_t count;
};

typedef struct {
    pthread_t thread;
    const uint64_t *words;
    size_t count;
    int passes;
    const volatile int *cancel;
    uint64_t sum;
} reader;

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

static void *read_share(void *argument) {
    reader *share = argument;
#ifdef __APPLE__
    /* Asks for a performance core. */
    pthread_set_qos_class_self_np(QOS_CLASS_USER_INTERACTIVE, 0);
#endif
    uint64_t sum = 0;
    for (int pass = 0; pass < share->passes && !*share->cancel; pass++) {
        sum += sum_of(share->words, share->count);
        /* Or the compiler could read once and multiply. */
        atomic_signal_fence(memory_order_seq_cst);
    }
    share->sum = sum;
    return NULL;
}

wb_status wb_buffer_read(const wb_buffer *buffer, uint64_t bytes, int threads, int passes,
                         wb_reading *reading, wb_job *job) {
    size_t words = bytes / sizeof(uint64_t);
    if (threads < 1 || threads > WB_MAX_READERS || passes < 1 || words > buffer->count)
        return wb_fail(job, WB_BAD_INPUT, "Read within the buffer, with 1 to %d threads.",
                       WB_MAX_READERS);
    size_t each = words / (size_t)threads / BLOCK_WORDS * BLOCK_WORDS;
    reader *shares = wb_calloc((size_t)threads, sizeof *shares);
    if (!shares) return WB_NO_MEMORY;

    int started = 0;
    uint64_t start = wb_now_ns(), sum = 0;
    for (; started < threads; started++) {
        reader *share = &shares[started];
        *share = (reader){.words = buffer->words + (size_t)started * each,
                          .count = each,
                          .passes = passes,
                          .cancel = &job->cancel};
        if (pthread_create(&share->thread, NULL, read_share, share) != 0) break;
    }
    for (int i = 0; i < started; i++) {
        pthread_join(shares[i].thread, NULL);
        sum += shares[i].sum;
    }
    uint64_t read = each * sizeof(uint64_t) * (uint64_t)threads * (uint64_t)passes;
    *reading = (wb_reading){read, wb_now_ns() - start, sum};
    free(shares);
    if (started < threads)
        return wb_fail(job, WB_IO_ERROR, "The system would not start %d threads.", threads);
    return wb_progress(job, 1, 1);
}
