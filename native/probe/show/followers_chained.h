#pragma once
#include "probe/show/chain.h"

static void show_follower(chain_node *node) {
    printf("\"pair\": [%" PRId32 ", %u]", pair_in(node)->token, pair_in(node)->count);
}

static void show_followers(const followers *list, int32_t token) {
    show_chain(list, (uint64_t)token, follower_hash, show_follower);
    /* What baseline does with them first. */
    followers copy = {0};
    work = (work_done){0};
    followers_copy(&copy, list);
    followers_free(&copy);
    printf(", \"copy_allocations\": %" PRIu64 ", \"copy_bytes\": %" PRIu64, work.allocations,
           work.bytes_copied);
}
