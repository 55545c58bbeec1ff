/* llama.cpp as it was: hash maps inside a hash map, copied whenever they are read. */
#define STAGE baseline

// clang-format off
#include "parts/followers_chained.h"
#include "parts/outer_chained.h"
#include "parts/access_copy.h"
#include "parts/static_plain.h"
#include "parts/precheck_none.h"
#include "draft.h"
