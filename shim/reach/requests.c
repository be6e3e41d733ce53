/* Memory that is asked for by address: the program's registrations, routed blocks, and questions.
 */
#include "shim/base/lock.h"
#include "shim/base/scope.h"
#include "shim/placements/captures.h"
#include "shim/reach/cover.h"
#include "shim/reach/launch.h"
#include "shim/reach/release.h"
#include "shim/reach/small.h"
#include "shim/routing/gpus.h"

bool reach_covers(uintptr_t address, bool *is_writable) {
    struct pin pin;
    if (!pins_exist() || !pins_copy_from(address, &pin) || pin.range.base > address ||
        pin.is_programs)
        return false;
    if (is_writable)
        *is_writable = pin.is_writable;
    return true;
}

const char *reach_obstacle(uintptr_t address) {
    struct region region;
    if (!reach_kinds || !regions_copy_from(address, &region) || region.range.base > address)
        return NULL;
    if (region.obstacle || region.extent != EXTENT_TOUCHED)
        return region.obstacle;
    return pins_first_gap(range_between(address, range_end(&region.range))).size > 0
               ? "it is large, and only the parts that the CPU has touched are pinned: write to it "
                 "before the launch"
               : NULL;
}

/* The program's own registrations are in the way of a new one, as they would be for the driver. */
static int complete_pins(struct range range) {
    struct pin model = {0};
    int status = GPU_OK;
    regions_lock();
    EACH_PIN_IN(pin, range) {
        if (pin->is_paged)
            continue;
        if (pin->is_programs)
            status = GPU_ALREADY_REGISTERED;
        model = (struct pin){.owner = pin->owner,
                             pin->owner_persists,
                             .kind = pin->kind,
                             .is_writable = pin->is_writable};
    }
    regions_unlock();
    if (status == GPU_OK &&
        pages_mapped_above(round_down(range.base, page_size()),
                           range_of_pages(range.base, range.size).size) < range.size)
        return GPU_INVALID_VALUE;
    while (status == GPU_OK && (model.range = pins_first_gap(range)).size > 0)
        pins_add(model, FOR_PROGRAM, &status);
    return status;
}

bool reach_register(uintptr_t address, size_t size, int *status) {
    struct range range = {.base = address, .size = size};
    struct gpu_context context;
    if (!reach_kinds)
        return false;
    struct scope scope = scope_enter();
    lock(LOCK_PINNING);
    release_stale();
    bool is_ours = pins_first_gap(range).size < size;
    if (is_ours)
        *status = complete_pins(range);
    else if (gpus_current_context(&context))
        pins_add_programs(range, &context);
    unlock(LOCK_PINNING);
    scope_leave(scope);
    return is_ours;
}

bool reach_end_stale_pins(void) {
    if (!reach_kinds || captures_on_this_thread())
        return false;
    lock(LOCK_PINNING);
    release_stale();
    unlock(LOCK_PINNING);
    return true;
}

void reach_note_unregistered(uintptr_t address) {
    struct pin pin;
    if (!reach_kinds)
        return;
    struct scope scope = scope_enter();
    lock(LOCK_PINNING);
    if (pins_copy_from(address, &pin) && pin.is_programs && !pin.is_paged &&
        pin.range.base == address)
        pins_drop(address);
    unlock(LOCK_PINNING);
    scope_leave(scope);
}

bool reach_pin_block(const struct gpu_context *context, void *block, size_t size,
                     enum reason *reason) {
    struct pin model;
    if (!(reach_kinds & REACH_SMALL))
        return false;
    struct region region = small_region_of(block, size);
    if (region.kind == REGION_CHUNK && !small_notes(size))
        return false;
    if (!launch_find_owner(context, &model))
        return false;
    regions_claim(region);
    lock(LOCK_PINNING);
    launch_cover(&model);
    unlock(LOCK_PINNING);
    *reason = REASON_NONE;
    if (pins_first_gap(region.range).size > 0)
        *reason = cover_obstacle_is_limit(reach_obstacle((uintptr_t)block)) ? REASON_HOST_LIMIT
                                                                            : REASON_DRIVER_REFUSED;
    return true;
}
