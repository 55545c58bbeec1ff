/* Every format written, read back, cut short, cancelled and starved of memory. */
#include <sys/stat.h>
#include <unistd.h>

#include "api/cache.h"
#include "formats/any_format.h"
#include "formats/constmap.h"
#include "tests/check.h"

/* Longer than the readers' and writers' buffers. */
enum { LONG_RECORD = 40000 };

static const uint8_t fingerprint[32] = {1, 2, 3};
static wb_pair pairs[LONG_RECORD];
static uint32_t counts[WB_MAX_TOKEN + 1];
static wb_job job;

typedef struct {
    record_source source;
    int32_t ngrams;
    uint32_t longest;
    wb_format format;
} sample;

static wb_record record_number(const sample *cache, int32_t i) {
    uint32_t length = i == 1 ? cache->longest : 1 + (uint32_t)i % 3;
    return (wb_record){{i / 7, i % 7 * 1000, NO_TOKEN, NO_TOKEN}, length, pairs};
}

static wb_status each_of_sample(const record_source *self, wb_record_fn visit, void *user,
                                wb_job *unused) {
    (void)unused;
    const sample *cache = (const sample *)self;
    for (int32_t i = 0; i < cache->ngrams; i++) {
        wb_record record = record_number(cache, i);
        TRY(visit(user, &record));
    }
    return WB_OK;
}

static wb_status write_and_describe(void *user) {
    const sample *cache = user;
    wb_cache_summary summary;
    TRY(cache_write(&cache->source, "cache", cache->format, fingerprint, &job));
    TRY(wb_cache_describe("cache", true, &summary, &job));
    CHECK(summary.format == cache->format && summary.ngrams == (uint64_t)cache->ngrams);
    return WB_OK;
}

static void test_round_trip(wb_format format) {
    sample cache = {{each_of_sample}, 300, LONG_RECORD, format};
    CHECK_OK(write_and_describe(&cache));
    memset(counts, 0, sizeof counts);
    CHECK_OK(wb_cache_followers("cache", 0, 1000, counts, &job));
    CHECK_OK(wb_cache_followers("cache", 0, 999, counts, &job));
    for (int i = 0; i < LONG_RECORD; i++) CHECK(counts[pairs[i].token] == pairs[i].count);

    wb_cache_summary summary;
    CHECK(wb_cache_describe("cache", true, &summary, &(wb_job){.cancel = 1}) == WB_CANCELLED);
    cache.longest = 50;
    sweep_allocations(write_and_describe, &cache);
}

/* Only a llama file cut between two records looks whole, as it does to llama.cpp. */
static void test_every_cut(wb_format format) {
    sample cache = {{each_of_sample}, 4, 5, format};
    struct stat file;
    CHECK_OK(write_and_describe(&cache));
    CHECK(stat("cache", &file) == 0);
    int whole = 0;
    for (off_t size = file.st_size - 1; size > 0; size--) {
        wb_cache_summary summary;
        CHECK(truncate("cache", size) == 0);
        wb_status status = wb_cache_describe("cache", false, &summary, &job);
        CHECK(status == WB_OK || (status == WB_BAD_INPUT && strstr(job.error, "cut short")));
        whole += status == WB_OK;
    }
    CHECK(whole == (format == WB_FORMAT_LLAMA ? cache.ngrams - 1 : 0));
}

/* Small maps are the ones that often need another seed. */
static void test_constmaps_of_many_sizes(void) {
    for (int32_t ngrams = 0; ngrams < 12000; ngrams += 1 + ngrams / 8) {
        sample written = {{each_of_sample}, ngrams, 2, WB_FORMAT_CONSTMAP};
        constmap cache;
        CHECK_OK(write_and_describe(&written));
        CHECK_OK(constmap_open(&cache, "cache", &job));
        const wb_pair *next = cache.pairs;
        for (int32_t i = 0; i < ngrams + 20; i++) {
            wb_record record = record_number(&written, i);
            uint32_t length;
            const wb_pair *found = constmap_find(&cache, record.key[0], record.key[1], &length);
            CHECK(i < ngrams ? found == next && length == record.length : !found && length == 0);
            next += length;
        }
        constmap_close(&cache);
    }
}

int main(void) {
    for (int i = 0; i < LONG_RECORD; i++)
        pairs[i] = (wb_pair){i * 50, i == 2 ? WB_MAX_COUNT : i + 1};
    for (wb_format format = WB_FORMAT_LLAMA; format <= WB_FORMAT_NATIVE; format++) {
        test_round_trip(format);
        test_every_cut(format);
    }
    test_constmaps_of_many_sizes();
    return 0;
}
