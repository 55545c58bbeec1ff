/* How a drafter plugs in: its state begins with a wb_drafter that points at its functions. */
#pragma once
#include "api/drafter.h"
#include "base/base.h"

typedef struct {
    /* Ids and the length of the history are checked before this is called. */
    wb_status (*append)(wb_drafter *self, const int32_t *tokens, size_t count);
    /* Returns the draft's length, or -1 when memory ran out. */
    int (*draft)(wb_drafter *self, int32_t *draft, int most);
    void (*accepted)(wb_drafter *self, int accepted); /* may be NULL */
    wb_status (*merge)(wb_drafter *self, wb_job *job);
    size_t (*bytes)(const wb_drafter *self);
    void (*destroy)(wb_drafter *self);
    /* The last three are for replays, and may be NULL. This one forgets all, but keeps its memory.
     */
    void (*reset)(wb_drafter *self);
    /* Drafts from its own index with the settings of `other`, a drafter of the same kind. */
    int (*draft_as)(wb_drafter *self, const wb_drafter *other, int32_t *draft, int most);
    /* Begins a request that starts with the first `kept` tokens of this one, as `reset` if `cold`,
     * or else `merge`, followed by appending them. False if it leaves that to the caller.
     * It sets `broken` when memory runs out. */
    bool (*resume)(wb_drafter *self, size_t kept, bool cold);
} wb_drafter_ops;

struct wb_drafter {
    const wb_drafter_ops *ops;
    size_t appended; /* since the last merge; kept by base/drafter.c */
    bool broken;     /* an update stopped half-way, so the counts cannot be trusted */
};

wb_status wb_check_tokens(const int32_t *tokens, size_t count, wb_job *job);
wb_status wb_check_usable(const wb_drafter *drafter, wb_job *job);
