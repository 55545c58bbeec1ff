/* An n-gram that cannot pass the limits is not scored. */
#define STAGE precheck

// clang-format off
#include "parts/followers_sorted.h"
#include "parts/outer_dense.h"
#include "parts/access_borrow.h"
#include "parts/static_fuse.h"
#include "parts/precheck_threshold.h"
#include "draft.h"
