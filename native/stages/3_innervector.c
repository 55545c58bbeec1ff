/* Followers are a sorted array. */
#define STAGE innervector

// clang-format off
#include "parts/followers_sorted.h"
#include "parts/outer_dense.h"
#include "parts/access_borrow.h"
#include "parts/static_plain.h"
#include "parts/precheck_none.h"
#include "draft.h"
