// clang-format off
#include "stages/3_innervector.c"
#include "probe/show/outer_dense.h"
#include "probe/show/followers_sorted.h"
#include "probe/show/lookup.h"
// clang-format on

void view_innervector(const wb_drafter *base, question asked) {
    const drafter *self = (const drafter *)base;
    show_cache("context", &self->context, asked);
    if (!self->corpus.size) return;
    printf(", ");
    show_cache("static", &self->corpus, asked);
}
