/* tuned with only its first ideas, to show what the next one is worth. */
#define STAGE tuned_filter
#define IDEAS IDEA_DYNAMIC_FILTER

#include "tuned/tuned.h"
