#include "shim/routing/queries.h"

#include "policy/amount.h"
#include "policy/names.h"
#include "shim/base/lock.h"
#include "shim/base/log.h"
#include "shim/base/pages.h"
#include "shim/base/settings.h"
#include "shim/base/stack.h"
#include "shim/pager/pager.h"
#include "shim/placements/budget.h"
#include "shim/placements/cache.h"
#include "shim/placements/packing.h"
#include "shim/placements/pool.h"
#include "shim/placements/registry.h"
#include "shim/reach/reach.h"
#include "shim/routing/registrations.h"

/* On an APU with XNACK off, the kernel driver's figure may have fallen for them already. */
static uint64_t less_managed(const struct gpu_context *context, uint64_t unused) {
    uint64_t managed = budget_live_managed(context);
    const struct capabilities *gpu =
        managed ? gpu_capabilities(context->vendor, context->device) : NULL;
    return gpu && gpu->integrated && !gpu->pageable
               ? LESSER(unused, less_or_zero(gpu->memory, managed))
               : less_or_zero(unused, managed);
}

void queries_advertise(const struct gpu_context *context, size_t *unused, size_t *total) {
    if (settings.dry_run)
        return;
    if (settings.advertise.kind == AMOUNT_DEFAULT) {
        if (unused && context->vendor->overlooks_managed)
            *unused = less_managed(context, *unused);
        else if (unused)
            *unused = LESSER(*unused + cache_card_bytes(context), total ? *total : SIZE_MAX);
        return;
    }
    const struct capabilities *gpu = gpu_capabilities(context->vendor, context->device);
    if (!gpu)
        return;
    uint64_t advertised = amount_bytes(settings.advertise, gpu->memory, gpu->memory);
    /* A share above the whole counts on the host's memory, which here is the same. */
    if (gpu->integrated && settings.advertise.kind == AMOUNT_SHARE)
        advertised = LESSER(advertised, GREATER(gpu->memory, budget_host_limit()));
    if (total)
        *total = advertised;
    if (unused)
        *unused = less_or_zero(advertised, budget_live(context));
}

static bool is_spare(const struct block *block, uintptr_t address) {
    return !block_is_heap(block) && block->backing != BACKING_PROGRAM &&
           (block->freed || address - block->range.base >= block->size);
}

bool queries_is_suballocated(uintptr_t address) {
    return pool_covers(address) || packing_covers(address);
}

uintptr_t queries_as_program_sees(uintptr_t address) {
    enum { NOWHERE = 1 };
    lock(LOCK_REGISTRY);
    const struct block *block = registry_at(address);
    bool is_hidden = block && is_spare(block, address);
    unlock(LOCK_REGISTRY);
    is_hidden |= reach_covers(address, NULL) && !registrations_find(address, NULL);
    return is_hidden || (!block && queries_is_suballocated(address)) ? NOWHERE : address;
}

bool queries_routed_block(uintptr_t address, struct block *block) {
    if (!registry_lookup(address, block) || block->backing == BACKING_PROGRAM ||
        is_spare(block, address))
        return false;
    return !block_is_heap(block) || block_is_gpu_heap(block);
}

int queries_ask_driver(const struct block *block, uintptr_t address, int (*call)(void *),
                       void *question) {
    if (!block->paged)
        return call(question);
    struct scope scope = scope_enter();
    int status = pager_call_while_still(block->context.device, address, 1, call, question);
    scope_leave(scope);
    return status;
}

bool queries_poses_as_device(const struct block *block) {
    return !block_is_heap(block) && !block_poses_as_managed(block) &&
           (block->paged || block->verdict.is_paged || block->backing == BACKING_IMPORTED ||
            settings.pointer_type == POINTER_TYPE_DEVICE);
}

bool queries_can_export(const struct block *block) {
    return block->backing == BACKING_PAGED && block->intent.source == SOURCE_DEVICE &&
           !pager_is_bound(block->paged);
}

bool queries_keeps_for_cpu(const struct block *block) {
    struct stack stack;
    if (!block->paged || !pager_is_touchable(block->paged))
        return false;
    stack_read(&stack, NULL);
    if (!stack_has_transport(&stack))
        return false;
    log_warn_once("MPI, UCX and NCCL cannot share a paged block, as the CPU could then no longer "
                  "touch it. They copy it instead, or fail. To let them share, set cpu_access = "
                  "off");
    return true;
}

void queries_tell_no_export(const struct block *block) {
    log_warn_once(
        "a %s block cannot be exported for IPC. Keep it native with a rule: [rule shared], "
        "min_size = %zu, max_size = %zu, placement = native",
        placement_name(verdict_shown(&block->verdict)), block->size, block->size);
}

void queries_tell_failed_export(const struct block *block, const char *obstacle, int status) {
    if (!gpu_is_general_failure(status))
        log_warn_once("a paged block cannot be shared with another process, as %s (error %d). Keep "
                      "it native with a rule: [rule shared], min_size = %zu, max_size = %zu, "
                      "placement = native",
                      obstacle, status, block->size, block->size);
}

bool queries_refuses_export(uintptr_t address) {
    struct block block;
    /* No rule would help a pool's block, a mapping or an import: the driver refuses its own too. */
    if (!queries_routed_block(address, &block) || block_is_heap(&block) ||
        block_poses_as_managed(&block) || block.intent.source == SOURCE_POOL || block.handle ||
        block.backing == BACKING_IMPORTED)
        return false;
    queries_tell_no_export(&block);
    return true;
}

int queries_check_stream_value(uintptr_t address, int status) {
    struct block block;
    if ((status == GPU_INVALID_VALUE || status == GPU_NOT_SUPPORTED) &&
        queries_routed_block(address, &block) && block.backing == BACKING_MANAGED)
        log_warn_once(
            "a stream cannot wait for or write a value in a managed block. Keep the block "
            "out with a rule: [rule flags], source = %s, min_size = %zu, max_size = %zu, "
            "placement = native",
            source_name(block.intent.source), block.size, block.size);
    return status;
}
