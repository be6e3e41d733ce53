#include "shim/routing/registrations.h"

#include "shim/base/lock.h"
#include "shim/base/pages.h"
#include "shim/base/scope.h"
#include "shim/base/slab.h"
#include "shim/pager/pager.h"
#include "shim/placements/captures.h"
#include "shim/placements/registry.h"
#include "shim/reach/reach.h"
#include "shim/routing/gpus.h"
#include "shim/routing/waiting_heap.h"

struct registration {
    struct range range;
    struct gpu_context context;
    unsigned flags;
    struct pager_hold hold; /* the program may count on kernels that run beside its own access */
};

/* Guarded by LOCK_REGISTRY. */
static struct ranges registered;
static struct slab records = SLAB_OF(struct registration);

static struct registration *registration_of(struct range *range) {
    return range ? CONTAINER(range, struct registration, range) : NULL;
}

/* It lets go of LOCK_REGISTRY for a moment, since a release can wait for the mover. */
static void drop(struct range *range) {
    struct pager_hold hold = registration_of(range)->hold;
    ranges_remove(&registered, range);
    slab_give(&records, registration_of(range));
    if (hold.size > 0) {
        unlock(LOCK_REGISTRY);
        pager_release(hold);
        lock(LOCK_REGISTRY);
    }
}

/* Programs often round the range outwards to whole pages. */
static bool lies_in_gpu_heap(uintptr_t address, size_t size) {
    const struct block *block = registry_at(address + size / 2);
    return block && block_is_gpu_heap(block) && !block->freed &&
           address + page_size() > block->range.base &&
           address + size < range_end(&block->range) + page_size();
}

bool registrations_add(uintptr_t address, size_t size, unsigned flags, int *status) {
    if (size == 0 || size > MAX_BLOCK_SIZE)
        return false;
    struct scope scope = scope_enter();
    struct gpu_context context = {0};
    if (gpus_current_context(&context))
        waiting_heap_at_registration(context.vendor, address + size / 2);
    struct pager_hold hold = pager_hold((void *)address, size, PAGER_WRITE);
    /* Waits for a pin that is under way. */
    lock(LOCK_LAUNCH);
    lock(LOCK_REGISTRY);
    bool is_ours = lies_in_gpu_heap(address, size);
    bool is_taken = ranges_overlap(&registered, address, size);
    unlock(LOCK_REGISTRY);
    *status = is_taken ? GPU_ALREADY_REGISTERED : GPU_OK;
    is_ours = is_ours || is_taken || reach_register(address, size, status);
    lock(LOCK_REGISTRY);
    struct registration *record = NULL;
    if (is_ours && *status == GPU_OK && !(record = slab_take(&records)))
        *status = GPU_OUT_OF_MEMORY;
    if (record) {
        *record = (struct registration){{.base = address, .size = size}, context, flags, hold};
        ranges_insert(&registered, &record->range);
    }
    unlock(LOCK_REGISTRY);
    unlock(LOCK_LAUNCH);
    if (!record)
        pager_release(hold);
    scope_leave(scope);
    return is_ours;
}

bool registrations_remove(uintptr_t address, int *status) {
    bool is_reached = reach_covers(address, NULL);
    lock(LOCK_REGISTRY);
    struct range *range = ranges_find(&registered, address);
    const struct block *block = registry_at(address);
    bool is_ours =
        range || is_reached || (block && (block_is_gpu_heap(block) || block->pinned_in_place));
    *status = range && range->base == address ? GPU_OK : GPU_NOT_REGISTERED;
    struct gpu_context context =
        *status == GPU_OK ? registration_of(range)->context : (struct gpu_context){0};
    if (*status == GPU_OK)
        drop(range);
    unlock(LOCK_REGISTRY);
    /* The driver's call waits, and a program may count on that to finish its copies. */
    if (context.vendor) {
        struct scope scope = scope_enter();
        captures_wait_for_context(&context);
        scope_leave(scope);
    }
    return is_ours;
}

/* The caller holds LOCK_REGISTRY. If it is still registered, the next pin finds that out. */
static void pin_again_later(struct block *block) {
    if (block && !block->freed && !block->being_pinned &&
        block->verdict.reason == REASON_PROGRAM_PINNED)
        waiting_heap_return(block);
}

int registrations_note_added(uintptr_t address, int status) {
    if (status != GPU_OK)
        reach_note_unregistered(address);
    return status;
}

void registrations_note_removed(uintptr_t address) {
    reach_note_unregistered(address);
    lock(LOCK_LAUNCH);
    lock(LOCK_REGISTRY);
    pin_again_later(registry_at(address));
    pin_again_later(registry_at(address + page_size() - 1));
    unlock(LOCK_REGISTRY);
    unlock(LOCK_LAUNCH);
}

bool registrations_find(uintptr_t address, unsigned *flags) {
    lock(LOCK_REGISTRY);
    const struct registration *record = registration_of(ranges_find(&registered, address));
    if (record && flags)
        *flags = record->flags;
    unlock(LOCK_REGISTRY);
    return record != NULL;
}

bool registrations_overlap(struct range range) {
    lock(LOCK_REGISTRY);
    bool found = ranges_overlap(&registered, range.base, range.size) != NULL;
    unlock(LOCK_REGISTRY);
    return found;
}

void registrations_forget(const struct block *block) {
    lock(LOCK_REGISTRY);
    for (struct range *range;
         (range = ranges_overlap(&registered, block->range.base, block->range.size));)
        drop(range);
    unlock(LOCK_REGISTRY);
}

void registrations_forget_context(const struct gpu_context *context) {
    lock(LOCK_REGISTRY);
    uintptr_t address = 0;
    for (struct range *range; (range = ranges_from(&registered, address));) {
        address = range_end(range);
        if (gpu_same_context(&registration_of(range)->context, context))
            drop(range);
    }
    for (struct block *block = registry_next(NULL); block; block = registry_next(block))
        pin_again_later(block);
    unlock(LOCK_REGISTRY);
}
