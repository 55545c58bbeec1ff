/* Counts every string of up to `depth` tokens in some sequences, in space that is linear in them.
 *
 * Strings that end at just the same places have the same count and the same followers, so they
 * share a state. A state's strings are the endings of its longest one, down to one token more
 * than the longest of the state that it links to. This is a suffix automaton (Blumer and others,
 * 1985), with counts. In `a b c b`:
 *
 *     {c, bc, abc}  count 1, links to the root      {cb, bcb, abcb}  count 1, links to {b}
 */
#pragma once
#include "base/heap.h"
#include "drafters/history.h"

enum { ROOT = 0 /* the empty string; never a follower, so it also stands for "none" */ };

typedef struct {
    int32_t token;
    uint32_t to;
} edge;

typedef struct {
    uint32_t longest, link, count;
    /* A block of `edges`, with room up to the next power of two. The most frequent follower is
     * first, but the root's are in the order of their tokens: nothing is drafted from it. */
    uint32_t first_edge, degree;
} state;

/* The last `length` tokens of some text, and the state that has them. */
typedef struct {
    uint32_t state, length;
} ending;

typedef struct {
    state *states;
    edge *edges;
    size_t state_count, state_capacity, edge_count, edge_capacity;
    uint32_t whole; /* the state of all of the growing sequence */
    ending tail;    /* and of its last depth - 1 tokens */
} automaton;

static inline edge *edges_of(const automaton *a, uint32_t id) {
    return a->edges + a->states[id].first_edge;
}

/* Where the edge for `token` is among a state's, or where it would go. */
static inline uint32_t edge_place(const automaton *a, uint32_t id, int32_t token) {
    uint32_t low = 0, left = a->states[id].degree;
    if (left == 0) return 0;
    const edge *edges = edges_of(a, id);
    if (id != ROOT) {
        while (low < left && edges[low].token != token) low++;
        return low;
    }
    for (; left > 1; left -= left / 2) low += edges[low + left / 2].token <= token ? left / 2 : 0;
    return low + (edges[low].token < token);
}

static inline edge *edge_at(const automaton *a, uint32_t id, uint32_t place, int32_t token) {
    bool found = place < a->states[id].degree && edges_of(a, id)[place].token == token;
    return found ? edges_of(a, id) + place : NULL;
}

static inline edge *find_edge(const automaton *a, uint32_t id, int32_t token) {
    return edge_at(a, id, edge_place(a, id, token), token);
}

/* Copies a state's edges to a new block with room for `wanted`. */
static inline bool move_edges(automaton *a, uint32_t id, uint32_t wanted) {
    size_t room = 1;
    while (room < wanted) room *= 2;
    if (a->edge_count + room > UINT32_MAX ||
        !heap_reserve(&a->edges, &a->edge_capacity, a->edge_count + room, sizeof(edge)))
        return false;
    memcpy(a->edges + a->edge_count, edges_of(a, id), a->states[id].degree * sizeof(edge));
    a->states[id].first_edge = (uint32_t)a->edge_count;
    a->edge_count += room;
    return true;
}

static inline bool insert_edge(automaton *a, uint32_t id, uint32_t place, edge added) {
    uint32_t degree = a->states[id].degree;
    if ((degree & (degree - 1)) == 0 && !move_edges(a, id, degree + 1)) return false;
    edge *at = edges_of(a, id) + place;
    if (place < degree) memmove(at + 1, at, (degree - place) * sizeof *at);
    *at = added;
    a->states[id].degree++;
    return true;
}

/* The state whose longest string is that of `from` and then the token of its edge `found`. If
 * that string shares a state with longer ones, it and its endings are split off. */
static inline wb_status split(automaton *a, uint32_t from, edge found, uint32_t *out) {
    state *states = a->states;
    *out = found.to;
    if (states[found.to].longest == states[from].longest + 1) return WB_OK;
    uint32_t shorter = *out = (uint32_t)a->state_count++;
    states[shorter] = states[found.to];
    states[shorter].longest = states[from].longest + 1;
    if (states[shorter].degree && !move_edges(a, shorter, states[shorter].degree))
        return WB_NO_MEMORY;
    states[found.to].link = shorter;
    for (edge *moved; (moved = find_edge(a, from, found.token))->to == found.to;) {
        moved->to = shorter;
        from = states[from].link;
    }
    return WB_OK;
}

/* Gives the token as a follower to every ending of the sequence that lacks it. */
static inline wb_status extend(automaton *a, int32_t token) {
    uint32_t from = a->whole;
    const edge *known = find_edge(a, from, token);
    if (known) return split(a, from, *known, &a->whole); /* an earlier sequence had all this */
    uint32_t added = a->whole = (uint32_t)a->state_count++;
    a->states[added] = (state){.longest = a->states[from].longest + 1};
    for (;; from = a->states[from].link) {
        uint32_t place = edge_place(a, from, token);
        if ((known = edge_at(a, from, place, token)))
            return split(a, from, *known, &a->states[added].link);
        if (!insert_edge(a, from, place, (edge){token, added})) return WB_NO_MEMORY;
        if (from == ROOT) return WB_OK;
    }
}

/* The same ending in its right state, after a split or a cut may have moved it. */
static inline ending settled(const automaton *a, ending at) {
    while (at.state != ROOT && a->states[a->states[at.state].link].longest >= at.length)
        at.state = a->states[at.state].link;
    return at;
}

/* The longest known ending, of at most `most` tokens, once `token` has followed `at`. */
static inline ending advanced(const automaton *a, ending at, int32_t token, uint32_t most) {
    if (a->state_count == 0) return at;
    const edge *next;
    for (at = settled(a, at); !(next = find_edge(a, at.state, token));) {
        if (at.state == ROOT) return at;
        at.state = a->states[at.state].link;
        at.length = a->states[at.state].longest;
    }
    return settled(a, (ending){next->to, (uint32_t)smaller(at.length + 1, most)});
}

/* Moves a follower that has just gained one ahead of all those with its left neighbour's count,
 * unless that count is still the greater. Suffix Decoding settles ties this way. */
static inline void promote(const state *states, edge *edges, uint32_t place) {
    edge gained = edges[place];
    uint32_t passed = states[edges[place - 1].to].count, low = 0, high = place - 1;
    if (passed > states[gained.to].count) return;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (states[edges[middle].to].count > passed)
            low = middle + 1;
        else
            high = middle;
    }
    memmove(edges + low + 1, edges + low, (place - low) * sizeof *edges);
    edges[low] = gained;
}

static inline wb_status automaton_append(automaton *a, int32_t token, int depth) {
    if (a->state_count + 3 > UINT32_MAX ||
        !heap_reserve(&a->states, &a->state_capacity, a->state_count + 3, sizeof(state)))
        return WB_NO_MEMORY;
    if (a->state_count == 0) a->states[a->state_count++] = (state){0};
    TRY(extend(a, token));
    /* Only the tail and its endings are counted, so a token costs at most `depth` steps. */
    state *states = a->states;
    ending before = settled(a, a->tail);
    ending after = {find_edge(a, before.state, token)->to, before.length + 1};
    for (uint32_t id = after.state; id != ROOT; id = states[id].link) states[id].count++;
    for (uint32_t id = before.state; id != ROOT; id = states[id].link) {
        uint32_t place = edge_place(a, id, token);
        bool is_new = states[edges_of(a, id)[place].to].count == 1;
        if (place > 0 && !is_new) promote(states, edges_of(a, id), place);
    }
    a->tail = settled(a, (ending){after.state, (uint32_t)smaller(after.length, depth - 1)});
    return WB_OK;
}

static inline void automaton_end_sequence(automaton *a) {
    a->whole = ROOT;
    a->tail = (ending){ROOT, 0};
}

static inline void automaton_clear(automaton *a) {
    a->state_count = a->edge_count = 0;
    automaton_end_sequence(a);
}

static inline size_t automaton_bytes(const automaton *a) {
    return a->state_capacity * sizeof(state) + a->edge_capacity * sizeof(edge);
}

static inline void automaton_free(automaton *a) {
    free(a->states);
    free(a->edges);
}

/* An automaton cannot take tokens back, but copying one is far quicker than building it. */
static inline bool automaton_copy(automaton *to, const automaton *from) {
    if (!heap_reserve(&to->states, &to->state_capacity, from->state_capacity, sizeof(state)) ||
        !heap_reserve(&to->edges, &to->edge_capacity, from->edge_capacity, sizeof(edge)))
        return false;
    memcpy(to->states, from->states, from->state_count * sizeof(state));
    memcpy(to->edges, from->edges, from->edge_count * sizeof(edge));
    to->state_count = from->state_count, to->edge_count = from->edge_count;
    to->whole = from->whole, to->tail = from->tail;
    return true;
}
