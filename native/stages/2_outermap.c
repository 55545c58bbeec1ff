/* The map of n-grams is open-addressed, over densely stored entries. */
#define STAGE outermap

// clang-format off
#include "parts/followers_chained.h"
#include "parts/outer_dense.h"
#include "parts/access_borrow.h"
#include "parts/static_plain.h"
#include "parts/precheck_none.h"
#include "draft.h"
