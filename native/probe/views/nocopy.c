// clang-format off
#include "stages/1_nocopy.c"
#include "probe/show/outer_chained.h"
#include "probe/show/followers_chained.h"
#include "probe/show/lookup.h"
// clang-format on

void view_nocopy(const wb_drafter *base, question asked) {
    const drafter *self = (const drafter *)base;
    show_cache("context", &self->context, asked);
    if (!self->corpus.size) return;
    printf(", ");
    show_cache("static", &self->corpus, asked);
}
