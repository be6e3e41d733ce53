/* Chooses which of a launch's chunks to bring to the device, and which it uses in place. */
#pragma once

#include "shim/pager/plan/planner.h"

enum { WANTS_MARGIN = 2 };

/* Fills the planner's `wanted`. */
void wants_choose(struct planner *planner, bool is_prefetch);

static inline bool wants_can_come(const struct plan_chunk *chunk) {
    return !chunk->is.on_device && !chunk->is_settled && !chunk->array->is_fixed;
}

/* Moving pays for a cheap kernel only if the chunk is used more often than its victim would be. */
static inline bool wants_is_soon(const struct planner *planner, uint64_t gap) {
    return gap > 0 && WANTS_MARGIN * gap < planner->horizon;
}
