/* tuned with only its first ideas, to show what the next one is worth. */
#define STAGE tuned_weights
#define IDEAS IDEA_FEWER_WEIGHTS

#include "tuned/tuned.h"
