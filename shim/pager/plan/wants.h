/* Chooses which of a launch's chunks to bring to the device, and which it uses in place. */
#pragma once

#include "shim/pager/plan/planner.h"

/* Fills the planner's `wanted`. */
void wants_choose(struct planner *planner, bool is_prefetch);

static inline bool wants_can_come(const struct plan_chunk *chunk) {
    return !chunk->is.on_device && !chunk->is_settled && !chunk->array->is_fixed;
}
