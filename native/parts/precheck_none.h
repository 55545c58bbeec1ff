/* Every n-gram that is found gets scored, and meets the limits only afterwards.
 *
 * The price: a search of the static followers for each follower, mostly to reject the winner. */
#pragma once
#include "rule.h"

static inline bool worth_scoring(const followers *list, wb_limit limit) {
    (void)list;
    (void)limit;
    return true;
}
