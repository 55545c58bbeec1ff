/* Records that can be gone through more than once, in order of key and then of follower. */
#pragma once
#include "base/record.h"

typedef struct record_source {
    wb_status (*each)(const struct record_source *self, wb_record_fn visit, void *user,
                      wb_job *job);
} record_source;
