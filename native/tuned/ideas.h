/* The ideas in `tuned`, in the order that the stages notebook adds them. The trie and the mapped
 * file are its frame; a build with IDEAS set lower leaves the later ones out, to price them. */
#pragma once

enum {
    IDEA_SUMMARY = 1,    /* a node knows its total and its best follower: no scan to reject it */
    IDEA_DYNAMIC_FILTER, /* a bit says that a dynamic n-gram cannot pass: no lookup */
    IDEA_STORED_ANSWER,  /* the static file knows step 3's answer, and a filter of where it is */
    IDEA_FEWER_WEIGHTS,  /* hopeless followers are not weighed, nor a dynamic n-gram twice */
    IDEA_PREFETCH,       /* static memory is asked for as soon as its two tokens are known */
};

#ifndef IDEAS
#define IDEAS IDEA_PREFETCH
#endif
#define USES(idea) ((int)IDEAS >= (int)(idea))

#define ALWAYS_INLINE static inline __attribute__((always_inline))
/* For rare paths, which would crowd the registers of the common one. */
#define NEVER_INLINE static __attribute__((noinline, unused))
