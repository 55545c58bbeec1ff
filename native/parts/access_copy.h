/* Reading an n-gram's followers makes a deep copy of them, as `part = it->second` does in C++.
 *
 * The price: an allocation for every follower, freed a moment later. A common 2-gram of a static
 * cache has thousands. */
#pragma once

typedef struct {
    followers copy;
} view;

/* NULL when memory ran out. Either way the view must be closed. */
static inline const followers *view_open(view *reading, const followers *list) {
    reading->copy = (followers){0};
    return followers_copy(&reading->copy, list) ? &reading->copy : NULL;
}

static inline void view_close(view *reading) { followers_free(&reading->copy); }
