#include "shim/routing/device/placing.h"

#include <string.h>

#include "shim/pager/pager.h"
#include "shim/placements/backing.h"
#include "shim/placements/budget.h"
#include "shim/placements/cache.h"
#include "shim/placements/hints.h"
#include "shim/placements/registry.h"
#include "shim/routing/advice.h"
#include "shim/routing/gpus.h"

static bool is_short(enum reason reason, int status) {
    return budget_is_limit(reason) ||
           (reason == REASON_DRIVER_REFUSED && status == GPU_OUT_OF_MEMORY);
}

static enum reason acquire(struct block *block, int *status) {
    struct cache_pressure pressure = cache_before_attempt();
    enum reason reason;
    do
        reason = backing_acquire(block, DEVICE_ALIGNMENT, status);
    while (is_short(reason, *status) && cache_give_way(&pressure));
    return reason;
}

/* Nothing should page for the sake of freed blocks. */
static void flush_before_paging(const struct block *model) {
    if (model->verdict.placement != PLACEMENT_PAGED)
        return;
    struct pager_usage usage =
        pager_is_paging() ? (struct pager_usage){0, UINT64_MAX} : pager_usage(&model->context);
    if (usage.bytes + model->range.size > usage.limit)
        cache_flush(false);
}

static enum reason place_handle(struct attempt *attempt, int *status) {
    const struct device_request *request = attempt->request;
    *status = GPU_OUT_OF_MEMORY;
    flush_before_paging(&attempt->model);
    struct cache_pressure pressure = cache_before_attempt();
    enum reason reason;
    do
        reason = request->make_handle(request, &attempt->model, attempt->library, &attempt->address,
                                      status);
    while (is_short(reason, *status) && cache_give_way(&pressure));
    return reason;
}

enum reason placing_place(struct attempt *attempt, int *status) {
    struct block *model = &attempt->model;
    model->range.size = backing_capacity(model->size, model->verdict.placement);
    model->owner = model->context;
    if (attempt->request->make_handle)
        return place_handle(attempt, status);
    /* Pool memory outlives its context, and its release must not wait for other streams. */
    model->owner_persists = model->intent.source == SOURCE_POOL &&
                            (model->verdict.placement == PLACEMENT_PAGED ||
                             gpus_own_context(&model->context, false, &model->owner));
    if (!model->owner_persists)
        model->owner = model->context;

    struct block *block = cache_take(model, DEVICE_ALIGNMENT, attempt->request->stream);
    bool reused = block != NULL;
    if (!reused) {
        *status = GPU_OUT_OF_MEMORY;
        flush_before_paging(model);
        if (!(block = registry_new(model)))
            return REASON_DRIVER_REFUSED;
        enum reason reason = acquire(block, status);
        if (reason != REASON_NONE) {
            registry_delete(block);
            return reason;
        }
    }
    /* Programs count on new managed memory being zero. The pager zeroes its own. */
    if (block_poses_as_managed(block) && !block->paged)
        memset((void *)block->range.base, 0, block->size);
    if (block_poses_as_managed(block))
        advice_forget(block->range);
    registry_publish(block, &block->verdict, attempt->library);
    hints_at_allocation(block, reused);
    attempt->address = block->range.base;
    attempt->request->routed = true;
    *status = GPU_OK;
    return REASON_NONE;
}
