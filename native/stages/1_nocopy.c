/* Followers are read in place. */
#define STAGE nocopy

// clang-format off
#include "parts/followers_chained.h"
#include "parts/outer_chained.h"
#include "parts/access_borrow.h"
#include "parts/static_plain.h"
#include "parts/precheck_none.h"
#include "draft.h"
