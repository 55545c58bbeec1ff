/* tuned with only its first ideas, to show what the next one is worth. */
#define STAGE tuned_answers
#define IDEAS IDEA_STORED_ANSWER

#include "tuned/tuned.h"
