/* tuned with only its first ideas, to show what the next one is worth. */
#define STAGE tuned_trie
#define IDEAS 0

#include "tuned/tuned.h"
