/* The drafter as a server opens and drives it, with each allocation failing in turn. */
#include "serve/open.c"
#include "tests/check.h"

enum { SLOTS = 3, VOCABULARY = 256, LENGTH = 3400, PROMPT = 3200, LARGEST_PASS = 12 };

const float WB_WEIGHTS[WB_ADAPTIVE_WEIGHTS] = {3};
const wb_pieces WB_NAMED = {".,", (const uint32_t[]){1, 2}, 2};
const wb_pieces WB_SAMPLE = {"A \"sample\".\n", (const uint32_t[]){12}, 1};

static int32_t text[LENGTH];

static int32_t byte_piece(const void *unused, int32_t token, char *out, int32_t room) {
    (void)unused, (void)room;
    *out = (char)token;
    return token ? 1 : -1;
}

static int32_t encode_bytes(const void *unused, const char *bytes, int32_t length, int32_t *out,
                            int32_t room) {
    (void)unused, (void)room;
    for (int32_t i = 0; i < length; i++) out[i] = (uint8_t)bytes[i];
    return length;
}

/* One step of every slot. Whatever fails, each gets a draft that fits the pass. */
static wb_status take_step(wb_serving *serving, wb_slot_text *slots, double now_ms, int *drafted) {
    wb_status worst = WB_OK;
    wb_plan plans[SLOTS];
    wb_job job = {0};
    wb_serving_begin_step(serving, SLOTS, SLOTS * slots->count, now_ms);
    for (int i = 0; i < SLOTS; i++) {
        wb_status status = wb_serving_draft(serving, &slots[i], 9, &plans[i], &job);
        CHECK(status == WB_OK || (plans[i].length == 0 && job.error[0]));
        if (status != WB_OK) worst = status;
    }
    int tokens = SLOTS;
    for (int i = 0; i < SLOTS; i++) {
        wb_plan *plan = &plans[i];
        if (plan->length == 0 && wb_serving_go_on(serving, i, 0.9f))
            plan->draft[plan->length++] = 7;
        tokens += wb_serving_drafted(serving, i, plan->draft, plan->length, now_ms + 1);
        slots[i].count += 1 + i;
    }
    CHECK(tokens <= LARGEST_PASS);
    *drafted += tokens - SLOTS;
    wb_serving_passed(serving, tokens);
    return worst;
}

static wb_status serve_twice(void *rival) {
    wb_serving_setup setup = {SLOTS, LARGEST_PASS, .rival = *(int *)rival};
    wb_host_vocabulary host = {NULL, VOCABULARY, byte_piece, encode_bytes};
    wb_job job = {0};
    wb_serving *serving = wb_serving_open(&setup, &host, &job);
    if (!serving) return WB_NO_MEMORY;
    int drafted = 0;
    for (int request = 0; request < 2; request++) {
        wb_slot_text slots[SLOTS];
        for (int i = 0; i < SLOTS; i++) slots[i] = (wb_slot_text){i, text, i ? 40 : PROMPT};
        for (int step = 0; step < 12; step++) {
            if (step == 6) slots[1] = (wb_slot_text){1, text + 30, 20}; /* a shifted context */
            wb_status status = take_step(serving, slots, 10.0 * (12 * request + step), &drafted);
            CHECK(status == WB_OK || wb_allocation_failed());
        }
        for (int i = 0; i < SLOTS; i++) wb_serving_end(serving, &slots[i], request);
    }
    CHECK(drafted > 0 || wb_allocation_failed());
    wb_serving_free(serving);
    return wb_allocation_failed() ? WB_NO_MEMORY : WB_OK;
}

int main(void) {
    for (int at = 0; at < LENGTH; at++) text[at] = at % 17 * 15;
    sweep_allocations(serve_twice, &(int){0});
    CHECK_OK(serve_twice(&(int){4}));

    wb_job job = {0};
    wb_host_vocabulary host = {NULL, VOCABULARY, byte_piece, encode_bytes};
    setenv("WORKBENCH_CURVE", "3 1 0 0 0 0 0 10 11", 1);
    CHECK(!wb_serving_open(&(wb_serving_setup){.slots = 1}, &host, &job));
    CHECK(strstr(job.error, "not a whole curve"));
    return 0;
}
