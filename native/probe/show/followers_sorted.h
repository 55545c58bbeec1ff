#pragma once
#include "probe/view.h"

static void show_followers(const followers *list, int32_t token) {
    printf("\"kind\": \"sorted\", \"size\": %u, \"pairs\": [", list->size);
    for (uint32_t i = 0; i < list->size; i++)
        printf("%s[%" PRId32 ", %u]", i ? ", " : "", list->pairs[i].token, list->pairs[i].count);
    /* lower_bound keeps no record, so its halvings are retraced from where it ended. */
    uint32_t at = lower_bound(list->pairs, list->size, token), base = 0, length = list->size;
    printf("], \"at\": %u, \"halvings\": [", at);
    for (; length > 1; length -= length / 2) {
        printf("[%u, %u], ", base, length);
        if (base + length / 2 < at) base += length / 2;
    }
    printf("[%u, 1]]", base);
}
