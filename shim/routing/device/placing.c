#include "shim/routing/device/placing.h"

#include <string.h>

#include "shim/base/pages.h"
#include "shim/pager/pager.h"
#include "shim/placements/backing.h"
#include "shim/placements/budget.h"
#include "shim/placements/cache.h"
#include "shim/placements/hints.h"
#include "shim/placements/pool.h"
#include "shim/placements/registry.h"
#include "shim/routing/advice.h"
#include "shim/routing/gpus.h"

static bool is_short(enum reason reason, int status) {
    return budget_is_limit(reason) ||
           (reason == REASON_DRIVER_REFUSED && status == GPU_OUT_OF_MEMORY);
}

static bool is_for_pool(const struct block *block) {
    return block->intent.source == SOURCE_POOL && block->verdict.placement == PLACEMENT_PAGED;
}

static enum reason acquire(struct block *block, void *stream, int *status) {
    struct cache_pressure pressure = cache_before_attempt();
    enum reason reason;
    do
        reason = is_for_pool(block) ? pool_take(block, stream, status)
                                    : backing_acquire(block, DEVICE_ALIGNMENT, status);
    while (is_short(reason, *status) && cache_give_way(&pressure));
    return reason;
}

/* Nothing should page for the sake of freed blocks. */
static void flush_before_paging(const struct block *model) {
    if (model->verdict.placement != PLACEMENT_PAGED || is_for_pool(model) || pager_is_paging())
        return;
    struct pager_usage usage = pager_usage(&model->context);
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
    model->range.size = is_for_pool(model)
                            ? round_up(model->size, DEVICE_ALIGNMENT)
                            : backing_capacity(model->size, model->verdict.placement);
    model->owner = model->context;
    if (attempt->request->make_handle)
        return place_handle(attempt, status);
    /* Pool memory outlives its context, and its release must not wait for other streams. */
    model->owner_persists =
        is_for_pool(model) || (model->intent.source == SOURCE_POOL &&
                               gpus_own_context(&model->context, false, &model->owner));
    if (!model->owner_persists)
        model->owner = model->context;

    void *stream = attempt->request->stream;
    struct block *block = is_for_pool(model) ? NULL : cache_take(model, DEVICE_ALIGNMENT, stream);
    bool reused = block != NULL;
    if (!reused) {
        *status = GPU_OUT_OF_MEMORY;
        flush_before_paging(model);
        if (!(block = registry_new(model)))
            return REASON_DRIVER_REFUSED;
        enum reason reason = acquire(block, stream, status);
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
