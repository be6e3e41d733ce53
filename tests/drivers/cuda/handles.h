/* Opaque handles. A stale or wrong kind of handle is recognised, and the address of a dropped one
 * is the first to be handed out again, so that whatever is remembered about it goes stale. */
#pragma once

#include "tests/drivers/cuda/sim.h"

enum handle_kind {
    HANDLE_CONTEXT,
    HANDLE_EVENT,
    HANDLE_MODULE,
    HANDLE_LIBRARY,
    HANDLE_FUNCTION,
    HANDLE_KERNEL,
    HANDLE_ARRAY,
    HANDLE_POOL,
    HANDLE_PHYSICAL,
    HANDLE_GRAPH,
    HANDLE_GRAPH_EXEC,
    HANDLE_NODE,
    HANDLE_USER_OBJECT,
    HANDLE_KINDS
};

/* Zeroed; all handles of a kind have one size. `owner` may be NULL. */
void *handle_new(enum handle_kind kind, size_t size, const void *owner);
bool handle_is(enum handle_kind kind, const void *handle);
void handle_drop(void *handle);
/* Any live handle of this kind and owner, or NULL. */
void *handle_owned_by(enum handle_kind kind, const void *owner);
void handles_drop_owned(enum handle_kind kind, const void *owner);
