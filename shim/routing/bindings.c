#include "shim/routing/bindings.h"

#include "shim/base/lock.h"
#include "shim/base/log.h"
#include "shim/base/pages.h"
#include "shim/pager/pager.h"
#include "shim/placements/handles.h"
#include "shim/placements/packing.h"
#include "shim/placements/registry.h"
#include "shim/routing/queries.h"

static bool is_paged_device_block(const struct block *block) {
    return block->paged && queries_poses_as_device(block);
}

bool bindings_may_export(const struct block *block) {
    return is_paged_device_block(block) && !pager_is_bound(block->paged) &&
           !packing_is_shared_with_cpu(block);
}

int bindings_export(const struct block *block) {
    struct block model;
    struct cuda_allocation asked = {0};
    const char *obstacle = "the CPU uses the small blocks beside it";
    if (block->handle)
        handles_describe(block->handle, &model, &asked);
    int status =
        packing_is_shared_with_cpu(block)
            ? GPU_NOT_SUPPORTED
            : pager_export(block->paged, asked.handle_types ?: CUDA_HANDLE_TYPE_FILE, &obstacle);
    if (status != GPU_OK && !gpu_is_general_failure(status))
        log_warn_once("a paged block cannot be given to a network card or a multicast group, as %s "
                      "(error %d). Keep it native with a rule: [rule shared], min_size = %zu, "
                      "max_size = %zu, placement = native",
                      obstacle, status, block->size, block->size);
    return status;
}

/* Replaces the copy by the next block that starts before `end`. */
static bool advance(struct block *copy, uintptr_t end) {
    lock(LOCK_REGISTRY);
    const struct block *next = registry_next(copy);
    bool is_found = next && next->range.base < end;
    if (is_found)
        *copy = *next;
    unlock(LOCK_REGISTRY);
    return is_found;
}

int bindings_export_range(uintptr_t address, size_t size) {
    uintptr_t end = address + LESSER(size, UINTPTR_MAX - address);
    int status = GPU_OK;
    for (struct block block = {.range.base = address};
         status == GPU_OK && size > 0 && advance(&block, end);) {
        if (!block.freed && is_paged_device_block(&block) && !pager_is_bound(block.paged))
            status = bindings_export(&block);
    }
    return status;
}

/* The driver refuses an exported frame where it would refuse a native block. */
int bindings_explain(const struct block *block, enum unfitness use, int status) {
    if (status != GPU_OK && !gpu_is_general_failure(status) && !bindings_may_export(block) &&
        !block_is_heap(block) && !block_poses_as_managed(block) &&
        block->backing != BACKING_IMPORTED)
        attributes_tell_unfit(block, use);
    return status;
}
