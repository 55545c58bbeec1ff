#pragma once
#include "probe/show/chain.h"
#include "probe/show/key.h"

static void show_entry(chain_node *node) { show_key(&((map_entry *)node)->key); }

static void show_map(const ngram_map *map, const ngram *key) {
    show_chain(map, ngram_hash(key), entry_hash, show_entry);
}
