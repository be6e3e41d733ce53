#include "shim/reach/trim.h"

#include <malloc.h>
#include <unistd.h>

#include "shim/base/exports.h"
#include "shim/base/lock.h"
#include "shim/base/scope.h"
#include "shim/reach/arenas.h"
#include "shim/reach/pause.h"
#include "shim/reach/pins.h"
#include "shim/reach/release.h"
#include "shim/reach/small.h"

/* glibc deletes no heap of another thread's while its pad is as large as one. */
#define LARGE_PAD (64 * MIB)
/* Where glibc's own threshold ends up. Any mallopt stops it from rising by itself. */
#define LARGEST_IN_HEAP (32 * MIB)
#define WORTH_TRIMMING (8 * MIB)
/* A smaller hole is not worth a second pin. */
#define SMALLEST_HOLE (512 * KIB)

/* Looking takes a hundredth of the time at most, of which it can save up this much. */
enum { REST_FACTOR = 100 };
#define LONGEST_BURST (100 * MILLISECOND)

static atomic_bool is_in_charge, has_ever_taken_over, has_frees;
static _Atomic int programs_trim_threshold = WORTH_TRIMMING, programs_top_pad = 128 * KIB,
                   programs_mmap_threshold = LARGEST_IN_HEAP;
static _Atomic uint64_t next_look;
static uint64_t least_idle; /* pinned bytes that were free, at the least, since the last trim */

/* The newer mallinfo2 is absent before glibc 2.33. */
extern struct mallinfo heap_figures(void) __asm__("mallinfo");

/* Until now glibc was free to give pages back, and their addresses may have a new owner. */
static void forget_trimmed(void) {
    struct maps maps;
    size_t step = arenas_reserved_size();
    regions_lock();
    bool has_maps = maps_read(&maps);
    for (struct region *region = regions_from(0); has_maps && region;) {
        struct range range = region->range;
        bool is_arena = region->kind == REGION_ARENA;
        if (region_is_heap(region->kind))
            small_forget(range);
        for (uintptr_t base = round_down(range.base, step); is_arena && base < range_end(&range);
             base += step)
            regions_remove(range_shared(
                range, range_between(base + arenas_size_at(&maps, base), base + step)));
        region = regions_from(range_end(&range));
    }
    regions_unlock();
    maps_free(&maps);
}

static void set_option(int parameter, int value) {
    int (*set)(int, int) = exports_next("mallopt");
    set(parameter, value);
}

static void tell_glibc(int trim_threshold, int top_pad) {
    set_option(M_TRIM_THRESHOLD, trim_threshold);
    set_option(M_TOP_PAD, top_pad);
    set_option(M_MMAP_THRESHOLD, programs_mmap_threshold);
}

void trim_take_over(void) {
    if (!(reach_kinds & REACH_SMALL) || !small_is_glibc() || atomic_exchange(&is_in_charge, true))
        return;
    has_ever_taken_over = true;
    tell_glibc(-1, LARGE_PAD);
    /* Threads change the fast bins without the locks that a fork takes. A child whose pages were
     * pinned, and so copied one by one, would find them broken. */
    set_option(M_MXFAST, 0);
    forget_trimmed();
}

bool trim_is_in_charge(void) {
    return is_in_charge;
}

void trim_hand_back(void) {
    tell_glibc(programs_trim_threshold, programs_top_pad);
    is_in_charge = false;
    reach_changes++;
}

int reach_mallopt(int (*real)(int, int), int parameter, int value) {
    if (parameter == M_TRIM_THRESHOLD)
        programs_trim_threshold = value;
    else if (parameter == M_TOP_PAD)
        programs_top_pad = value;
    bool is_ours = parameter == M_TRIM_THRESHOLD || parameter == M_TOP_PAD || parameter == M_MXFAST;
    int result = is_in_charge && is_ours ? 1 : real(parameter, value);
    if (result && parameter == M_MMAP_THRESHOLD)
        programs_mmap_threshold = value;
    return result;
}

uintptr_t trim_end_of_heap(const struct region *region) {
    uintptr_t end = range_end(&region->range), program_break = (uintptr_t)sbrk(0);
    if (!is_in_charge)
        return end;
    if (region->kind == REGION_ARENA)
        return round_up(end, arenas_reserved_size());
    bool is_below_break = region->kind == REGION_HEAP && end <= program_break;
    return is_below_break ? round_down(program_break, page_size()) : end;
}

static bool has_frozen_pin(void) {
    struct pin pin;
    for (uintptr_t at = 0; pins_copy_from(at, &pin); at = range_end(&pin.range)) {
        if (region_is_heap(pin.kind) && pin.is_frozen)
            return true;
    }
    return false;
}

/* A pin has made every page resident, so those that are not are the ones that were given back. */
static void claim_what_stayed(struct region old) {
    uintptr_t at = old.range.base, end = at + pages_mapped_above(at, old.range.size);
    if (!pages_can_tell_residency()) {
        old.range = range_between(at, end);
        regions_claim(old);
    }
    for (size_t size; (size = pages_next_resident(&at, end, SMALLEST_HOLE)); at += size) {
        old.range = (struct range){.base = at, .size = size};
        regions_claim(old);
    }
}

/* Blocks that other threads get meanwhile are noted anew. */
static int trim(int (*real)(size_t), size_t pad, uint64_t patience) {
    size_t capacity = 0, count = 0;
    struct pin pin;
    for (uintptr_t at = 0; pins_copy_from(at, &pin); at = range_end(&pin.range))
        capacity += region_is_heap(pin.kind);
    if (capacity == 0) {
        trim_hand_back();
        return real(pad);
    }
    struct region *old = pages_map(capacity * sizeof *old);
    bool can_trim = old && !has_frozen_pin() && pause_begin(patience);
    for (uintptr_t at = 0; can_trim && pins_copy_from(at, &pin); at = range_end(&pin.range)) {
        struct range pages = range_of_pages(pin.range.base, pin.range.size);
        if (!region_is_heap(pin.kind) || !(can_trim = pins_end(&pin)))
            continue;
        old[count++] = (struct region){pages, pin.kind, .extent = EXTENT_WHOLE};
        regions_forget(pages);
    }
    int result = can_trim ? real(pad) : 0;
    for (size_t i = 0; i < count; i++)
        claim_what_stayed(old[i]);
    if (can_trim)
        trim_hand_back();
    pause_end();
    if (old)
        pages_unmap(old, capacity * sizeof *old);
    return result;
}

int reach_malloc_trim(int (*real)(size_t), size_t pad, const void *caller) {
    struct scope scope;
    if (!(reach_kinds & REACH_SMALL) || !small_is_glibc() || !has_ever_taken_over)
        return real(pad);
    if (!release_enter(caller, RELEASE_PATIENTLY, &scope))
        return 0;
    int result = trim(real, pad, RELEASE_BRIEFLY);
    release_leave(scope);
    return result;
}

void trim_note_frees(const void *caller) {
    struct scope scope;
    if (pins_heap_bytes() < WORTH_TRIMMING)
        return;
    has_frees = true;
    if (trim_may_be_due() && release_enter(caller, 0, &scope)) {
        trim_if_worthwhile();
        release_leave(scope);
    }
}

bool trim_may_be_due(void) {
    return has_frees && clock_nanoseconds() >= next_look;
}

void trim_if_worthwhile(void) {
    if (!trim_may_be_due())
        return;
    uint64_t start = clock_nanoseconds(), pinned = pins_heap_bytes();
    /* The count wraps at 4 GiB, which costs one vain trim. */
    uint64_t idle = less_or_zero(pinned, (unsigned)heap_figures().uordblks);
    least_idle = LESSER(least_idle, idle);
    has_frees = idle - least_idle >= GREATER(WORTH_TRIMMING, pinned / 2);
    uint64_t now = clock_nanoseconds();
    next_look = GREATER(next_look, less_or_zero(now, REST_FACTOR * LONGEST_BURST)) +
                REST_FACTOR * (now - start);
    if (!has_frees)
        return;
    trim(exports_next("malloc_trim"), 0, MILLISECOND);
    has_frees = pins_heap_bytes() > 0;
    if (has_frees)
        next_look = GREATER(next_look, now + REST_FACTOR * MILLISECOND);
    else
        least_idle = idle;
}
