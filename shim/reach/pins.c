#include "shim/reach/pins.h"

#include "shim/base/clock.h"
#include "shim/base/slab.h"
#include "shim/placements/budget.h"
#include "shim/reach/trim.h"

static struct ranges pins;
static struct list bars;
bool pins_were_outrun;
static struct slab records = SLAB_OF(struct pin);
static _Atomic uint64_t bytes, heap_bytes;
static _Atomic size_t stale_count, forks;
static _Atomic uint64_t held_until;

struct pin *pins_from(uintptr_t address) {
    struct range *range = ranges_from(&pins, address);
    return range ? CONTAINER(range, struct pin, range) : NULL;
}

struct range pins_gap_in(struct range range) {
    uintptr_t start = range.base;
    EACH_PIN_IN(pin, range) {
        if (pin->range.base > start)
            return range_between(start, pin->range.base);
        start = range_end(&pin->range);
    }
    return range_between(start, range_end(&range));
}

struct range pins_first_gap(struct range range) {
    if (!regions_lock())
        return (struct range){0};
    range = pins_gap_in(range);
    regions_unlock();
    return range;
}

bool pins_copy_from(uintptr_t address, struct pin *copy) {
    if (!regions_lock())
        return false;
    const struct pin *pin = pins_from(address);
    if (pin)
        *copy = *pin;
    regions_unlock();
    return pin != NULL;
}

bool pins_overlap(struct range range) {
    bool found = false;
    if (!pins_exist() || range.size == 0 || !regions_lock())
        return false;
    EACH_PIN_IN(pin, range) {
        if ((found = !pin->is_programs))
            break;
    }
    regions_unlock();
    return found;
}

uint64_t pins_heap_bytes(void) {
    return heap_bytes;
}

bool pins_exist(void) {
    return bytes > 0;
}

bool pins_any_stale(void) {
    return stale_count > 0;
}

/* The caller locks. */
static bool record(struct pin model) {
    struct pin *pin = slab_take(&records);
    if (!pin)
        return false;
    *pin = model;
    ranges_insert(&pins, &pin->range);
    bytes += pin->is_programs ? 0 : pin->range.size;
    heap_bytes += region_is_heap(pin->kind) ? pin->range.size : 0;
    return true;
}

static void erase(uintptr_t base, bool is_wanted) {
    regions_lock();
    struct pin *pin = pins_from(base), old = *pin;
    bytes -= old.is_programs ? 0 : old.range.size;
    heap_bytes -= region_is_heap(old.kind) ? old.range.size : 0;
    stale_count -= old.is_stale;
    ranges_remove(&pins, &pin->range);
    slab_give(&records, pin);
    if (is_wanted) {
        regions_mark_pending_in(old.range);
        reach_changes++;
    }
    regions_unlock();
    if (!old.is_programs)
        budget_give(PLACEMENT_PINNED, &old.owner, old.range.size);
}

void pins_drop(uintptr_t base) {
    erase(base, true);
}

void pins_bar(struct pins_bar *bar, struct range range) {
    *bar = (struct pins_bar){.range = range};
    if (regions_lock()) {
        list_append(&bars, &bar->link);
        regions_unlock();
    }
}

void pins_unbar(struct pins_bar *bar) {
    if (regions_lock()) {
        list_remove(&bar->link);
        regions_unlock();
    }
}

static bool is_barred(struct range range) {
    for (struct link *link = bars.first; link; link = link->next) {
        if (range_shared(CONTAINER(link, struct pins_bar, link)->range, range).size > 0)
            return true;
    }
    return false;
}

void pins_hold_off(void) {
    forks++;
}

void pins_allow(void) {
    forks--;
}

void pins_hold_for(uint64_t nanoseconds) {
    held_until = clock_nanoseconds() + nanoseconds;
}

static void await_forks(void) {
    for (uint64_t start = clock_nanoseconds(), now = start; forks > 0 && now < held_until;
         now = clock_nanoseconds())
        clock_pause(now - start);
}

void pins_after_fork(void) {
    bars = (struct list){0};
}

/* Another thread may have unmapped a part. From the record on, it would see the pin first. */
static bool record_if_wanted(struct pin model, enum warrant warrant) {
    /* A bar lasts for one system call: its thread waits only briefly for LOCK_PINNING. */
    for (uint64_t start = clock_nanoseconds(); regions_lock() && is_barred(model.range);) {
        regions_unlock();
        clock_pause(clock_nanoseconds() - start);
    }
    const struct region *region = regions_at(model.range.base);
    bool is_wanted =
        warrant == FOR_PROGRAM || (region && region->kind == model.kind &&
                                   trim_end_of_heap(region) >= range_end(&model.range));
    /* So may it have gained the right to write. */
    is_wanted = is_wanted && (model.is_writable || warrant == FOR_PROGRAM || !region->pending.list);
    if (!is_wanted) {
        regions_mark_pending_in(model.range);
        pins_were_outrun = true;
    }
    is_wanted = is_wanted && record(model);
    regions_unlock();
    return is_wanted;
}

static void count_peak(enum counter counter, uint64_t now, uint64_t *peak) {
    tally_count(counter, less_or_zero(now, *peak));
    *peak = GREATER(*peak, now);
}

enum reason pins_add(struct pin model, enum warrant warrant, int *status) {
    static uint64_t peak, heap_peak;
    const struct gpu_vendor *vendor = model.owner.vendor;
    struct range range = model.range;
    *status = GPU_OK;
    model.is_for_program = warrant == FOR_PROGRAM;
    await_forks();
    if (warrant == FOR_PROGRAM)
        budget_take_anyway(PLACEMENT_PINNED, &model.owner, range.size);
    else if (budget_take(PLACEMENT_PINNED, &model.owner, range.size) != REASON_NONE)
        return REASON_HOST_LIMIT;
    if (!record_if_wanted(model, warrant)) {
        budget_give(PLACEMENT_PINNED, &model.owner, range.size);
        return REASON_NONE;
    }
    struct gpu_saved saved;
    if ((*status = PERSIST(vendor->enter(&model.owner, &saved))) == GPU_OK) {
        *status = PERSIST(model.is_writable ? vendor->pin(range.base, range.size, 0)
                                            : vendor->pin_read_only(range.base, range.size));
        vendor->leave(&saved);
    }
    if (*status != GPU_OK) {
        erase(range.base, false);
        pins_were_outrun |= warrant == FOR_REGION && regions_have_changed(range);
        return REASON_DRIVER_REFUSED;
    }
    tally_count(COUNTER_REACH_PINS, 1);
    count_peak(COUNTER_REACH_PEAK, bytes, &peak);
    count_peak(COUNTER_REACH_HEAP_PEAK, heap_bytes, &heap_peak);
    return REASON_NONE;
}

void pins_add_programs(struct range range, const struct gpu_context *context) {
    regions_lock();
    record((struct pin){.range = range, .owner = *context, .is_programs = true});
    regions_unlock();
}

void pins_add_paged(struct range range) {
    regions_lock();
    record((struct pin){range, .owner_persists = true, .is_programs = true, .is_paged = true});
    regions_unlock();
}

bool pins_end(const struct pin *pin) {
    const struct gpu_vendor *vendor = pin->owner.vendor;
    struct gpu_saved saved;
    int status = PERSIST(vendor->enter(&pin->owner, &saved));
    if (status == GPU_OK) {
        status = PERSIST(vendor->unpin(pin->range.base));
        vendor->leave(&saved);
    }
    /* A driver that has failed for good has no more use for the address. */
    if (status != GPU_OK && !gpu_is_general_failure(status))
        return false;
    pins_drop(pin->range.base);
    return true;
}

void pins_mark_stale(struct range range) {
    if (!regions_lock())
        return;
    EACH_PIN_IN(pin, range) {
        if (!pin->is_programs && !pin->is_stale) {
            pin->is_stale = true;
            stale_count++;
            reach_changes++;
        }
    }
    regions_unlock();
}
