// clang-format off
#include "stages/5_precheck.c"
#include "probe/show/outer_dense.h"
#include "probe/show/followers_sorted.h"
#include "probe/show/lookup.h"
// clang-format on

static void show_fuse(const constmap *cache, question asked) {
    uint64_t word = constmap_word(asked.tokens[0], asked.tokens[1]);
    uint64_t key = cache->uses_xxh3 ? xxh3_of_word(word) : xxh64_of_word(word);
    uint64_t hash = fuse_hash(cache->map.shape, key);
    fuse_cells cells = fuse_cells_of(cache->map.shape, hash);
    printf("\"kind\": \"fuse\", \"size\": %u, \"length\": %" PRIu64 ", \"pairs\": %" PRIu64
           ", \"length_bits\": %d, \"check\": %" PRIu64 ", \"cells\": [",
           cache->ngrams, fuse_cell_count(cache->map.shape), cache->pair_count,
           CONSTMAP_LENGTH_BITS, fuse_check(hash));
    for (int i = 0; i < 3; i++)
        printf("%s{\"at\": %u, \"value\": %" PRIu64 ", \"check\": %" PRIu64 "}", i ? ", " : "",
               cells.at[i], cache->map.values[cells.at[i]], cache->map.checks[cells.at[i]]);
    putchar(']');
}

void view_precheck(const wb_drafter *base, question asked) {
    const drafter *self = (const drafter *)base;
    show_cache("context", &self->context, asked);
    ngram key = ngram_before(asked.tokens + 2, 2);
    const followers *recent = map_find(&self->context, &key);
    wb_limit limit = self->limits.context[1];
    printf(", \"precheck\": {\"min_total\": %u, \"percent\": %u, \"worth_scoring\": %d}",
           limit.min_total, limit.percent, recent && worth_scoring(recent, limit));
    if (!self->corpus.map.values) return;

    followers scratch;
    const followers *list = static_find(&self->corpus, asked.tokens + 2, &scratch);
    printf(", \"static\": {\"map\": {\"found\": %d, ", list->size > 0);
    show_fuse(&self->corpus, asked);
    putchar('}');
    show_search(list, asked.follower);
    putchar('}');
}
