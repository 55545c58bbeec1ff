/* The static cache is an immutable map, used as it lies in its file. */
#define STAGE constmap

// clang-format off
#include "parts/followers_sorted.h"
#include "parts/outer_dense.h"
#include "parts/access_borrow.h"
#include "parts/static_fuse.h"
#include "parts/precheck_none.h"
#include "draft.h"
