/* `reach` from start-up through resets. */
#include "shim/base/lock.h"
#include "shim/base/log.h"
#include "shim/base/scope.h"
#include "shim/base/settings.h"
#include "shim/reach/globals.h"
#include "shim/reach/moving.h"
#include "shim/reach/pause.h"
#include "shim/reach/pins.h"
#include "shim/reach/small.h"
#include "shim/reach/stacks.h"
#include "shim/routing/process.h"

/* A paged block takes 2 MiB, and any other at least a page. */
#define SMALLEST_PAGED (256 * KIB)

_Atomic unsigned reach_kinds = REACH_MMAP;

void reach_stop(void) {
    if (atomic_exchange(&reach_kinds, 0) & REACH_SMALL)
        small_stop();
}

size_t reach_start(size_t smallest_routed) {
    size_t packed = settings.heap == PLACEMENT_PAGED ? SMALLEST_PAGED : page_size();
    size_t small_limit = settings.reach & REACH_SMALL ? settings.threshold : 0;
    if (settings.dry_run) {
        reach_stop();
        return smallest_routed;
    }
    if (smallest_routed < packed) {
        smallest_routed = packed;
        small_limit = GREATER(small_limit, packed);
    }
    reach_kinds = (settings.reach & ~(unsigned)REACH_SMALL) | (small_limit > 0 ? REACH_SMALL : 0);
    if (!(reach_kinds & REACH_MMAP))
        regions_forget(ALL_ADDRESSES);
    if (reach_kinds && !small_start(small_limit)) {
        log_warn("kernels cannot reach small heap blocks: there is no address space for 8 MiB of "
                 "tables");
        reach_kinds &= ~(unsigned)REACH_SMALL;
    }
    return smallest_routed;
}

__attribute__((constructor)) static void start_main_thread(void) {
    if (!process_routes())
        return;
    stacks_start();
    moving_start();
    if (reach_kinds & REACH_GLOBALS)
        globals_start();
}

static void end_pins_of(const struct gpu_context *context, bool has_ended) {
    struct pin pin;
    struct scope scope = scope_enter();
    lock(LOCK_PINNING);
    for (uintptr_t at = 0; pins_copy_from(at, &pin); at = range_end(&pin.range)) {
        if (pin.owner_persists || !gpu_same_context(&pin.owner, context))
            continue;
        if (has_ended)
            pins_drop(pin.range.base);
        else if (!pin.is_programs)
            pins_end(&pin);
    }
    if (has_ended)
        pause_forget_context(context);
    unlock(LOCK_PINNING);
    scope_leave(scope);
}

void reach_before_context_loss(const struct gpu_context *context) {
    if (reach_kinds)
        end_pins_of(context, false);
}

void reach_after_context_loss(const struct gpu_context *context) {
    if (reach_kinds)
        end_pins_of(context, true);
}
