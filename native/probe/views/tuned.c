// clang-format off
#include "stages/6_tuned.c"
#include "probe/view.h"
// clang-format on

static void show_node(const trie *counts, node_id id) {
    const node *here = &counts->nodes[id];
    printf("{\"id\": %u, \"total\": %" PRIu64 ", \"best\": [%" PRId32 ", %u], \"first\": [%" PRId32
           ", %u]}",
           id, trie_total(counts, here), here->best.token, here->best.count, here->first.token,
           here->first.count);
}

static void show_trie(const drafter *self, question asked) {
    cursor at = {0};
    printf("\"context\": {\"map\": {\"kind\": \"trie\", \"node_bytes\": %zu, \"nodes\": [",
           sizeof(node));
    for (int level = 0; level < 2; level++) {
        trie_follow(&self->context, &at, asked.tokens[level]);
        if (at.depth <= level) break;
        if (level) printf(", ");
        show_node(&self->context, at.at[level]);
    }
    printf("]}}");
}

static void show_followers(const native_followers *list, int32_t token) {
    work.probes = 0;
    bool found = native_count(list, token) > 0;
    printf(", \"followers\": {\"kind\": \"scrambled\", \"found\": %d, \"probes\": %" PRIu64
           ", \"size\": %u, \"pair_bytes\": %d, \"guess\": %" PRIu64 ", \"pairs\": [[%" PRId32
           ", %u]",
           found, work.probes, list->rest_length + 1, 4 << list->wide,
           1 + share_of(scrambled(token), list->rest_length), list->best.token, list->best.count);
    for (uint32_t i = 0; i < list->rest_length; i++) {
        wb_pair pair = pair_at(list->rest, list->wide, i);
        printf(", [%" PRId32 ", %u]", pair.token, pair.count);
    }
    printf("]}");
}

static void show_native(const native_cache *file, question asked) {
    int32_t first = asked.tokens[0], second = asked.tokens[1];
    bool may_answer = native_may_answer(file, first, second);
    native_row row = row_of(file, first);
    uint64_t home = home_of(row, second) - row.start;
    work.probes = 0;
    native_followers list = native_find(file, first, second);
    printf(", \"static\": {\"map\": {\"kind\": \"rows\", \"found\": %d, \"probes\": %" PRIu64
           ", \"size\": %" PRIu64
           ", \"may_answer\": %d, \"answers\": %d, \"filter_bytes\": %" PRIu64
           ", \"length\": %u, \"home\": %" PRIu64 ", \"slots\": {",
           list.best.count > 0, work.probes, file->header->ngrams, may_answer, list.answers,
           8 * (file->filter_mask + 1), row.homes, home);
    /* What lies beyond a row's homes may be another row's, unless the lookup went there. */
    uint64_t end = home + work.probes > row.homes ? home + work.probes : row.homes;
    EACH_NEAR(at, home, home + work.probes, end) {
        uint64_t slot = file->body[row.start + at];
        int32_t token = slot == EMPTY_SLOT ? NO_TOKEN : unscrambled((uint32_t)(slot >> KEY_SHIFT));
        printf("%s\"%" PRId64 "\": %" PRId32, COMMA, at, token);
    }
    printf("}, \"rows\": {");
    EACH_NEAR(at, first, first, file->row_count) {
        printf("%s\"%" PRId64 "\": %u", COMMA, at, file->rows[at].homes);
    }
    printf("}}");
    if (list.best.count) show_followers(&list, asked.follower);
    putchar('}');
}

void view_tuned(const wb_drafter *base, question asked) {
    const drafter *self = (const drafter *)base;
    show_trie(self, asked);
    if (self->statics.kind == NATIVE_CORPUS) show_native(&self->statics.native, asked);
}
