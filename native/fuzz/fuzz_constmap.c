#include "formats/constmap.h"
#include "fuzz/harness.h"

static void open_and_look_up(void) {
    wb_job job = {0};
    constmap cache;
    bool sound = accepted(constmap_check(&cache, INPUT, &job), &job);
    CHECK(sound == accepted(constmap_open(&cache, INPUT, &job), &job));
    if (!sound) return;
    for (int32_t first = 0; first < FUZZ_VOCABULARY; first++) {
        for (int32_t second = 0; second < FUZZ_VOCABULARY; second++) {
            uint32_t length;
            const wb_pair *pairs = constmap_find(&cache, first, second, &length);
            CHECK((pairs == NULL) == (length == 0));
            CHECK(first_invalid_pair(pairs, length) == length);
        }
    }
    constmap_close(&cache);
    draft_from_input("precheck", "constmap");
    draft_from_input("tuned", "constmap");
}

/* Without this, the checksum would turn away every change to the map. */
static bool mend_checksum(uint8_t *bytes, size_t size) {
    constmap_header header;
    uint64_t checksum = CONSTMAP_CHECKSUM_START;
    if (size < sizeof header) return false;
    memcpy(&header, bytes, sizeof header);
    if (header.map_bytes < sizeof checksum || header.map_bytes > size) return false;
    checksum = constmap_checksum(checksum, bytes + size - header.map_bytes,
                                 header.map_bytes - sizeof checksum);
    memcpy(bytes + size - sizeof checksum, &checksum, sizeof checksum);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    write_input(bytes, size);
    open_and_look_up();
    uint8_t *mended = memcpy(malloc(size + 1), bytes, size);
    if (mend_checksum(mended, size)) {
        write_input(mended, size);
        open_and_look_up();
    }
    free(mended);
    return 0;
}
