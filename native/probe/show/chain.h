/* Describes a chained table: the buckets near one, and the nodes from that bucket's first on. */
#pragma once
#include "probe/view.h"

typedef void (*show_node_fn)(chain_node *node);

static void show_chain(const chain *table, uint64_t key_hash, chain_hash hash,
                       show_node_fn show_node) {
    size_t bucket = table->size ? key_hash % table->bucket_count : 0;
    printf("\"kind\": \"chained\", \"size\": %u, \"length\": %u, \"bucket\": %zu, \"buckets\": {",
           table->size, table->bucket_count, bucket);
    EACH_NEAR(at, bucket, bucket, table->bucket_count) {
        printf("%s\"%" PRId64 "\": %d", COMMA, at, table->buckets[at] != NULL);
    }
    printf("}, \"nodes\": [");
    chain_node *node = table->size ? chain_first_in(table, bucket) : NULL;
    for (int shown = 0, beyond = 0; node && beyond < MARGIN; node = node->next, shown++) {
        bool in_bucket = hash(node) % table->bucket_count == bucket;
        beyond += !in_bucket;
        printf("%s{\"address\": %" PRIuPTR ", \"in_bucket\": %d, ", shown ? ", " : "",
               (uintptr_t)node, in_bucket);
        show_node(node);
        putchar('}');
    }
    putchar(']');
}
