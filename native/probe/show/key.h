#pragma once
#include "probe/view.h"

static void show_key(const ngram *key) {
    printf("\"key\": [");
    for (int i = 0; i < WB_MAX_NGRAM && key->tokens[i] != NO_TOKEN; i++)
        printf("%s%" PRId32, i ? ", " : "", key->tokens[i]);
    putchar(']');
}
