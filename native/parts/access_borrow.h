/* Reading an n-gram's followers looks at them where they are, as `const auto &part` does in C++.
 *
 * The price: none, since drafting changes no cache. */
#pragma once

typedef struct {
    const followers *list;
} view;

/* NULL when memory ran out. Either way the view must be closed. */
static inline const followers *view_open(view *reading, const followers *list) {
    return reading->list = list;
}

static inline void view_close(view *reading) { (void)reading; }
