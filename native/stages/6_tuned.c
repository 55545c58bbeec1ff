/* Ours: the same drafts from structures of its own. tuned/ideas.h lists what makes it fast. */
#define STAGE tuned

#include "tuned/tuned.h"
