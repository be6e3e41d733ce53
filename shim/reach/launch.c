/* What a launch does when memory has changed since the last one. */
#include "shim/reach/launch.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "shim/base/lock.h"
#include "shim/base/log.h"
#include "shim/base/scope.h"
#include "shim/base/settings.h"
#include "shim/gpu/green.h"
#include "shim/placements/captures.h"
#include "shim/reach/cover.h"
#include "shim/reach/globals.h"
#include "shim/reach/moving.h"
#include "shim/reach/pause.h"
#include "shim/reach/release.h"
#include "shim/reach/stacks.h"
#include "shim/reach/trim.h"
#include "shim/routing/gpus.h"
#include "shim/routing/process.h"

_Atomic uint64_t reach_changes = 1, reach_changes_seen;
atomic_bool reach_reads_arguments, reach_may_move, reach_awaits_pins;
_Atomic uintptr_t reach_known_pages[REACH_KNOWN_PAGES];

/* A page of a sparse region cannot have been touched without a fault. */
static atomic_bool watches_faults;
static _Atomic long faults_seen;

static long count_faults(int whose) {
    struct rusage usage;
    return getrusage(whose, &usage) == 0 ? usage.ru_minflt + usage.ru_majflt : 0;
}

bool reach_try_enter(void) {
    reach_after_dlopen();
    if (!stacks_are_known() || (watches_faults && count_faults(RUSAGE_SELF) != faults_seen) ||
        !pause_try_enter())
        return false;
    if (reach_changes == reach_changes_seen)
        return true;
    reach_leave();
    return false;
}

static bool is_watched(const struct region *region) {
    return ((region->extent == EXTENT_TOUCHED && !region->obstacle) ||
            cover_obstacle_is_file_end(region->obstacle)) &&
           (region->is_named || (process_program()->uses_gpu && !(region->map_flags & MAP_SHARED)));
}

static bool awaits_name(const struct region *region) {
    bool may_be_named = region->kind == REGION_GLOBALS || region->kind == REGION_MAPPING;
    return region->extent == EXTENT_TOUCHED ||
           (may_be_named && !region->is_named && region->extent != EXTENT_NONE &&
            (region->range.size >= REGION_LARGE || region->obstacle));
}

/* The caller holds the regions' lock, in the next three as well. */
static void name_region_at(uintptr_t address) {
    struct region *region = regions_at(address);
    if (!region ||
        !(awaits_name(region) || (region->kind == REGION_MAPPING && region->pending.list)))
        return;
    struct range window = cover_window(region, address, COVER_WINDOW);
    if (pins_gap_in(region->is_named ? window : region->range).size > 0 ||
        (region->obstacle && !region->is_named)) {
        if (!region->is_named)
            region->extent = EXTENT_UNDECIDED;
        regions_mark_pending(region);
    }
    region->is_named = true;
}

static void note_argument(uintptr_t address) {
    name_region_at(address);
    name_region_at(regions_beside(address));
}

static void note_chances(void) {
    long faults = count_faults(RUSAGE_SELF);
    bool has_faulted = atomic_exchange(&faults_seen, faults) != faults;
    bool has_changed = reach_changes != reach_changes_seen;
    EACH_REGION_IN(region, ALL_ADDRESSES) {
        /* Memory that was given up may have made room. */
        if ((has_faulted && is_watched(region)) ||
            (has_changed && cover_obstacle_is_limit(region->obstacle)))
            regions_mark_pending(region);
    }
}

static void review_regions(void) {
    bool watches = false, reads = false;
    EACH_REGION_IN(region, ALL_ADDRESSES) {
        watches |= is_watched(region);
        reads |= awaits_name(region);
    }
    watches_faults = watches;
    reach_may_move = movable_any_waits();
    reach_reads_arguments = reads || reach_may_move;
}

/* Other threads may have cut the region meanwhile, or replaced it. A new one is pending. */
static bool cover_next(const struct cover *cover) {
    regions_lock();
    const struct region *pending = regions_next_taken_up();
    struct region before = pending ? *pending : (struct region){0}, after = before;
    regions_unlock();
    if (!pending)
        return false;
    cover_region(cover, &after);
    regions_lock();
    EACH_REGION_IN(region, before.range) {
        if (region->kind != before.kind || region->pending.list)
            continue;
        region->extent = after.extent;
        region->obstacle = after.obstacle;
        regions_add_untouched(region, after.untouched - before.untouched);
        before.untouched = after.untouched;
    }
    regions_unlock();
    return true;
}

/* What other threads map from here on is not this launch's, and is not in `maps`. */
static void cover_once(struct cover *cover) {
    regions_lock();
    bool has_any = regions_take_up_pending();
    regions_unlock();
    if (!has_any)
        return;
    if (!maps_read(&cover->maps)) {
        log_warn_once(
            "kernels cannot reach new ordinary memory while /proc/self/maps cannot be read");
        regions_lock();
        for (struct region *region; (region = regions_next_taken_up());)
            regions_mark_pending(region);
        regions_unlock();
    }
    while (cover_next(cover))
        ;
    maps_free(&cover->maps);
}

static void cover_pending(struct cover *cover) {
    enum { MOST_ROUNDS = 100 };
    pins_were_outrun = true;
    for (int round = 0; pins_were_outrun && round < MOST_ROUNDS; round++) {
        pins_were_outrun = false;
        cover_once(cover);
    }
}

bool launch_find_owner(const struct gpu_context *context, struct pin *model) {
    const struct capabilities *gpu = gpus_note_use(context);
    if (!gpu)
        return false;
    if (!gpu->pageable && !gpu->pin_in_place) {
        log_warn_once("reach has no effect: this GPU cannot use memory that is pinned in place");
        settings_not_honoured();
    }
    if (gpu->pageable || !gpu->pin_in_place) {
        reach_stop();
        return false;
    }
    release_note_driver_started();
    *model = (struct pin){.owner = green_owner(context)};
    model->owner_persists = gpus_own_context(context, false, &model->owner);
    return true;
}

void launch_cover(const struct pin *model) {
    trim_take_over();
    cover_pending(&(struct cover){.model = *model});
}

static void remember_arguments(const struct reach_pointers *arguments, bool forgets_others) {
    for (size_t i = 0; forgets_others && i < REACH_KNOWN_PAGES; i++)
        atomic_store_explicit(&reach_known_pages[i], 0, memory_order_relaxed);
    for (size_t i = 0; i < reach_kept(arguments); i++) {
        uintptr_t address = arguments->items[i].address;
        if (!movable_waits_in(range_of_pages(address, 1)))
            *reach_known_slot(address) = address >> 12;
    }
}

/* A launch that is being captured cannot wait for the GPU, and need not: its graph's will. */
static void update(struct cover *cover, const struct gpu_context *context, bool may_wait) {
    const struct reach_pointers *arguments = cover->arguments;
    if (may_wait)
        trim_if_worthwhile();
    trim_take_over();
    stacks_update();
    if (may_wait) {
        release_retired();
        release_stale();
        for (size_t i = 0; i < reach_kept(arguments); i++)
            moving_name(arguments->items[i].address, context);
    }
    regions_lock();
    note_chances();
    long own_faults = count_faults(RUSAGE_THREAD);
    for (size_t i = 0; i < reach_kept(arguments); i++)
        note_argument(arguments->items[i].address);
    uint64_t changes = reach_changes;
    bool has_changed = changes != reach_changes_seen;
    bool is_complete = !pins_any_stale() && globals_are_known();
    regions_unlock();
    if (has_changed)
        cover_pending(cover);
    reach_awaits_pins = false;
    regions_lock();
    if (has_changed)
        review_regions();
    remember_arguments(arguments, has_changed);
    regions_unlock();
    stacks_note_pinned();
    /* Those were no touches of the program's. */
    faults_seen += count_faults(RUSAGE_THREAD) - own_faults;
    if (is_complete)
        reach_changes_seen = changes;
}

static bool awaits_name_at(uintptr_t address) {
    const struct region *region = regions_at(address);
    return region && awaits_name(region);
}

/* True if none of them calls for anything. Most that come here point into device memory. */
static bool dismiss_arguments(const struct reach_pointers *arguments) {
    bool is_plain = true;
    if (arguments->count == 0 || !regions_lock())
        return arguments->count == 0;
    for (size_t i = 0; is_plain && i < reach_kept(arguments); i++) {
        uintptr_t address = arguments->items[i].address;
        is_plain = !awaits_name_at(address) && !awaits_name_at(regions_beside(address)) &&
                   !movable_waits_in((struct range){.base = address, .size = 1});
    }
    if (is_plain)
        remember_arguments(arguments, false);
    regions_unlock();
    return is_plain;
}

void reach_enter_launch(const struct gpu_vendor *vendor, void *stream,
                        const struct reach_pointers *arguments) {
    if (reach_try_enter()) {
        if (dismiss_arguments(arguments))
            return;
        reach_leave();
    }
    struct scope scope = scope_enter();
    struct cover cover = {.arguments = arguments};
    struct gpu_context context;
    /* These take the loader's lock, whose holder may be launching too. */
    bool can_pin = PERSIST(vendor->locate(stream, &context)) == GPU_OK &&
                   launch_find_owner(&context, &cover.model);
    if (can_pin)
        globals_update();
    lock(LOCK_PINNING);
    if (can_pin)
        update(&cover, &context, !captures_include(vendor, stream));
    pause_try_enter();
    unlock(LOCK_PINNING);
    scope_leave(scope);
}

void reach_note_arguments(const struct reach_pointers *arguments) {
    if (arguments->count == 0)
        return;
    globals_update();
    regions_lock();
    for (size_t i = 0; i < reach_kept(arguments); i++)
        note_argument(arguments->items[i].address);
    regions_unlock();
}

void reach_after_wait(void) {
    static _Atomic uint64_t next_try;
    if (!reach_kinds || !(release_has_retired() || trim_may_be_due()) ||
        clock_nanoseconds() < next_try)
        return;
    struct scope scope = scope_enter();
    if (lock_within(LOCK_PINNING, 0)) {
        release_retired();
        trim_if_worthwhile();
        unlock(LOCK_PINNING);
    }
    /* Other work is still running, and each try waits a moment for it. */
    if (release_has_retired())
        next_try = clock_nanoseconds() + 100 * MILLISECOND;
    scope_leave(scope);
}
