/* outermap, with its entries in one doubling array. */
#define STAGE outermap_doubling
#define STORAGE_PART "parts/storage_doubling.h"

// clang-format off
#include "parts/followers_chained.h"
#include "parts/outer_dense.h"
#include "parts/access_borrow.h"
#include "parts/static_plain.h"
#include "parts/precheck_none.h"
#include "draft.h"
