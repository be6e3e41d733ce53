/* Tells the user and the report what a planner has done, for the pager and for prefetched memory
 * alike. The caller holds the lock that guards the planner. */
#pragma once

#include "shim/gpu/gpu.h"
#include "shim/pager/plan/planner.h"

/* One planner's part of the bytes that `mmshim top` shows. Starts zeroed. */
struct occupancy {
    uint64_t on_card, on_host;
};

void paging_tally_occupancy(struct occupancy *shown, const struct planner *planner);

extern __attribute__((visibility("hidden"))) _Atomic bool paging_was_announced;

enum paged_by { PAGED_BY_SHIM, PAGED_BY_DRIVER };

void paging_announce(const struct gpu_context *context, uint64_t needed, uint64_t budget,
                     enum paged_by who);

/* Says once in a process that a kernel runs while the job's memory does not fit. Uploads do not
 * count, so that the figure is of the whole model and not of its first part. */
static inline void paging_tally_kernel(const struct gpu_context *context, uint64_t needed,
                                       uint64_t budget) {
    if (!paging_was_announced && needed > budget)
        paging_announce(context, needed, budget, PAGED_BY_SHIM);
}

void paging_tally_move(struct array *array, bool to_device, uint64_t bytes);

/* The launch that was just admitted has bytes on the host. */
void paging_tally_in_place(const struct planner *planner, const struct use *use);

/* The device had no work for this long, as the launch waited for its memory. */
void paging_tally_stall(const struct use *use, uint64_t nanoseconds);
