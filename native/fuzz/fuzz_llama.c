#include "builder/tally.h"
#include "formats/llama.h"
#include "fuzz/harness.h"

static void add_up_and_convert(const wb_cache_summary *stored, uint64_t stored_total) {
    static const uint8_t no_fingerprint[32];
    wb_job job = {0};
    wb_tally *tally;
    wb_cache_summary summed, written;
    uint64_t total = 0;
    CHECK_OK(wb_tally_new(0, WB_TALLY_LEAST_BYTES, 1, ".", &tally, &job));
    CHECK_OK(wb_tally_add_file(tally, INPUT, &job));
    CHECK_OK(tally_each_record(tally, check_record, &total, &job));
    CHECK(wb_tally_saturated(tally) ? total < stored_total : total == stored_total);
    CHECK_OK(wb_records_describe(NULL, tally, &summed, &job));
    CHECK(summed.sorted && summed.max_token == stored->max_token);
    CHECK(stored->sorted ? summed.pairs == stored->pairs : summed.pairs <= stored->pairs);

    wb_format format = stored_total % 2 ? WB_FORMAT_LLAMA : WB_FORMAT_CONSTMAP;
    CHECK_OK(wb_records_write(NULL, tally, "output", format, no_fingerprint, &job));
    CHECK_OK(wb_cache_describe("output", true, &written, &job));
    CHECK(written.ngrams - written.not_bigrams == summed.ngrams - summed.not_bigrams);
    unlink("output");
    wb_tally_free(tally);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    wb_job job = {0};
    wb_cache_summary summary;
    uint64_t total = 0;
    write_input(bytes, size);
    bool read = accepted(llama_each_record(INPUT, check_record, &total, &job), &job);
    bool described = accepted(wb_cache_describe(INPUT, true, &summary, &job), &job);
    CHECK(read == (described && summary.format == WB_FORMAT_LLAMA));
    if (!read) return 0;
    add_up_and_convert(&summary, total);
    wb_replay_totals chained = draft_from_input("nocopy", "llama");
    wb_replay_totals sorted = draft_from_input("innervector", "llama");
    CHECK(chained.steps > 0 && chained.steps == sorted.steps && chained.drafted == sorted.drafted);
    return 0;
}
