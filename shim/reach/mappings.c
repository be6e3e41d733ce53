/* The calls by which a program makes, changes and ends its mappings. Each takes a range out of the
 * regions before it unpins it, so that no other thread's launch pins it again. */
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "shim/reach/pins.h"
#include "shim/reach/release.h"

/* Older headers lack these. */
enum { FIXED_NOREPLACE = 0x100000, REMAP_DONTUNMAP = 4 };

extern __attribute__((visibility("hidden"))) const char __ehdr_start[];

/* Our code lies between our ELF header and our dynamic section. */
bool is_own_code(const void *caller) {
    return (const char *)caller >= __ehdr_start && (const char *)caller < (const char *)_DYNAMIC;
}

/* The kernel refuses any other range, and changes nothing. */
static bool is_valid(const void *start, size_t size) {
    return (uintptr_t)start % page_size() == 0 && size > 0 && size < MAX_BLOCK_SIZE &&
           (uintptr_t)start < MAX_BLOCK_SIZE;
}

static struct region new_mapping(void *start, size_t size, int flags, const void *caller) {
    return (struct region){range_of_pages((uintptr_t)start, size), REGION_MAPPING, .maker = caller,
                           .map_flags = flags};
}

/* Whatever was known of the address is out of date, also where mappings are not reached. */
static void note_mapped(struct region region) {
    int error = errno;
    pins_mark_stale(region.range);
    if (reach_kinds & REACH_MMAP)
        regions_claim(region);
    else
        regions_forget(region.range);
    errno = error;
}

/* Gives what was there, for a call that then fails. Its size is 0 if there was nothing. */
static struct region withdraw(struct range range) {
    struct region old = {0};
    if (regions_copy_from(range.base, &old))
        old.range = range_shared(old.range, range);
    old.untouched = 0;
    regions_forget(range);
    return old;
}

static void restore(struct region old) {
    int error = errno;
    if (old.range.size > 0)
        regions_claim(old);
    errno = error;
}

/* The next part of the range that is all in one pin of ours, or all in none. */
static struct range next_part(uintptr_t start, uintptr_t end, struct pin *pin, bool *is_pinned) {
    bool is_near = pins_copy_from(start, pin) && pin->range.base < end;
    bool is_inside = is_near && pin->range.base <= start;
    *is_pinned = is_inside && !pin->is_programs;
    if (is_near)
        end = is_inside ? LESSER(end, range_end(&pin->range)) : pin->range.base;
    return range_between(start, end);
}

static bool is_plain_memory(int flags) {
    return (flags & ~(MAP_NORESERVE | MAP_POPULATE)) == (MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS);
}

/* New anonymous memory over a part of a pin of the same kind: the old pages serve, as zeroes. */
static bool renew_in_place(struct range range, int protection) {
    struct pin pin;
    bool is_pinned;
    if (next_part(range.base, range_end(&range), &pin, &is_pinned).size < range.size ||
        !is_pinned || !pin.is_anonymous || !pin.is_writable || pin.is_stale ||
        !pages_protect(range.base, range.size, PROT_READ | PROT_WRITE))
        return false;
    memset((void *)range.base, 0, range.size);
    return pages_protect(range.base, range.size, protection);
}

void *reach_mmap(mmap_function *real, void *hint, size_t size, int protection, int flags, int fd,
                 off_t offset, const void *caller) {
    struct region old = {0};
    if (is_own_code(caller))
        return real(hint, size, protection, flags, fd, offset);
    if (!(flags & MAP_FIXED) && release_has_retired() && is_valid(hint, size) &&
        release_take_back(range_of_pages((uintptr_t)hint, size)))
        flags = (flags & ~FIXED_NOREPLACE) | MAP_FIXED;
    if (flags & MAP_FIXED && is_valid(hint, size)) {
        struct range range = range_of_pages((uintptr_t)hint, size);
        old = withdraw(range);
        if (!release_range(range, RELEASE_BRIEFLY, caller) && is_plain_memory(flags) &&
            renew_in_place(range, protection)) {
            regions_claim(new_mapping(hint, size, flags, caller));
            reach_after_mprotect(hint, size, protection, caller);
            return hint;
        }
        release_range(range, RELEASE_PATIENTLY, caller);
    }
    void *start = real(hint, size, protection, flags, fd, offset);
    if (start == MAP_FAILED)
        restore(old);
    else
        note_mapped(new_mapping(start, size, flags, caller));
    return start;
}

/* Pinned pages become inaccessible, and are unmapped later. */
static int unmap_around_pins(int (*real)(void *, size_t), struct range range) {
    struct pin pin;
    bool is_pinned;
    for (uintptr_t at = range.base; at < range_end(&range);) {
        struct range part = next_part(at, range_end(&range), &pin, &is_pinned);
        part = range_of_pages(part.base, part.size);
        if (is_pinned) {
            pages_protect(part.base, part.size, PROT_NONE);
            release_later(part, NULL);
        } else if (real((void *)part.base, part.size) != 0) {
            return -1;
        }
        at = range_end(&part);
    }
    return 0;
}

int reach_munmap(int (*real)(void *, size_t), void *start, size_t size, const void *caller) {
    if (is_own_code(caller) || !is_valid(start, size))
        return real(start, size);
    struct range range = range_of_pages((uintptr_t)start, size);
    struct region old = withdraw(range);
    int result = release_range(range, RELEASE_BRIEFLY, caller) ? real(start, size)
                                                               : unmap_around_pins(real, range);
    if (result != 0)
        restore(old);
    return result;
}

void *reach_mremap(mremap_function *real, void *start, size_t size, size_t new_size, int flags,
                   void *target, const void *caller) {
    if (!is_valid(start, size ?: 1) || !is_valid(start, new_size))
        return real(start, size, new_size, flags, target);
    struct range range = range_of_pages((uintptr_t)start, size);
    struct range tail =
        range_between(range.base + round_up(new_size, page_size()), range_end(&range));
    bool must_move = flags & ~MREMAP_MAYMOVE;
    if (!must_move && pins_overlap(tail))
        return reach_munmap(munmap, (void *)tail.base, tail.size, caller) ? MAP_FAILED : start;

    struct region model = new_mapping(start, new_size, 0, caller), old, replaced = {0};
    if (regions_copy_from(range.base, &old) && old.range.base <= range.base &&
        old.kind == REGION_MAPPING)
        model = new_mapping(start, new_size, old.map_flags, old.maker);
    struct range leaving = must_move || (flags && new_size > range.size) ? range : tail;
    old = withdraw(leaving);
    release_range(leaving, RELEASE_PATIENTLY, caller);
    if (flags & MREMAP_FIXED && is_valid(target, new_size)) {
        replaced = withdraw(range_of_pages((uintptr_t)target, new_size));
        release_range(range_of_pages((uintptr_t)target, new_size), RELEASE_PATIENTLY, caller);
    }
    void *moved = real(start, size, new_size, flags, target);
    if (moved == MAP_FAILED) {
        restore(old);
        restore(replaced);
        return moved;
    }
    int error = errno;
    model.range = range_of_pages((uintptr_t)moved, new_size);
    if (moved != start)
        note_mapped(model);
    else if (reach_kinds & REACH_MMAP)
        regions_claim(model);
    if (flags & REMAP_DONTUNMAP)
        note_mapped(new_mapping(start, size, model.map_flags, model.maker));
    else if (moved != start)
        release_hole(range);
    errno = error;
    return moved;
}

/* Pinned pages stay, as zeroes, where that is all that the advice promises. */
static int discard_around_pins(int (*real)(void *, size_t, int), struct range range, int advice) {
    struct pin pin;
    bool is_pinned;
    for (uintptr_t at = range.base; at < range_end(&range);) {
        struct range part = next_part(at, range_end(&range), &pin, &is_pinned);
        part = range_of_pages(part.base, part.size);
        at = range_end(&part);
        if (is_pinned && pin.is_anonymous && pin.is_writable && !pin.is_protected &&
            advice != MADV_REMOVE) {
            if (advice != MADVISE_FREE)
                memset((void *)part.base, 0, part.size);
        } else if (real((void *)part.base, part.size, advice) == 0) {
            pins_mark_stale(part);
        } else {
            return -1;
        }
    }
    return 0;
}

int reach_madvise(int (*real)(void *, size_t, int), void *start, size_t size, int advice,
                  const void *caller) {
    if (!is_valid(start, size))
        return real(start, size, advice);
    struct range range = range_of_pages((uintptr_t)start, size);
    struct pins_bar bar;
    pins_bar(&bar, range);
    int result = release_range(range, RELEASE_BRIEFLY, caller)
                     ? real(start, size, advice)
                     : discard_around_pins(real, range, advice);
    pins_unbar(&bar);
    return result;
}

/* The CPU's next write to a read-only pin may get a new page, and kernels could not write at all.
 * A program that is about to write there has no kernel reading it. */
static void release_read_only(struct range range, const void *caller) {
    struct pin pin;
    for (uintptr_t at = range.base; pins_copy_from(at, &pin) && pin.range.base < range_end(&range);
         at = range_end(&pin.range)) {
        if (pin_lacks_writes(&pin) &&
            !release_range(range_shared(range, pin.range), RELEASE_PATIENTLY, caller))
            pins_mark_stale(pin.range);
    }
}

void reach_after_mprotect(void *start, size_t size, int protection, const void *caller) {
    struct range range = range_of_pages((uintptr_t)start, size);
    if (!regions_lock())
        return;
    bool gains_writes = false;
    EACH_PIN_IN(pin, range) {
        pin->is_protected |= !(protection & PROT_WRITE);
        gains_writes |= protection & PROT_WRITE && pin_lacks_writes(pin);
    }
    if (gains_writes || (protection != PROT_NONE && pins_gap_in(range).size > 0)) {
        EACH_REGION_IN(region, range) {
            if (region->extent != EXTENT_NONE)
                region->extent = EXTENT_UNDECIDED;
            regions_mark_pending(region);
        }
    }
    regions_unlock();
    if (gains_writes)
        release_read_only(range, caller);
}

/* Bounds the search for a segment's parts. */
static _Atomic size_t largest_segment;

void *reach_shmat(void *(*real)(int, const void *, int), int id, const void *hint, int flags,
                  const void *caller) {
    struct shmid_ds segment;
    struct region old = {0};
    int error = errno;
    size_t size = shmctl(id, IPC_STAT, &segment) == 0 ? segment.shm_segsz : 0;
    errno = error;
    uintptr_t target = flags & SHM_RND ? round_down((uintptr_t)hint, SHMLBA) : (uintptr_t)hint;
    if (flags & SHM_REMAP && target && is_valid((void *)target, size)) {
        old = withdraw(range_of_pages(target, size));
        release_range(range_of_pages(target, size), RELEASE_PATIENTLY, caller);
    }
    void *start = real(id, hint, flags);
    if (start == MAP_FAILED) {
        restore(old);
    } else if (size > 0) {
        struct region region = new_mapping(start, size, MAP_SHARED, caller);
        region.attached_at = start;
        for (size_t seen = largest_segment;
             seen < size && !atomic_compare_exchange_weak(&largest_segment, &seen, size);)
            continue;
        note_mapped(region);
    }
    return start;
}

/* The program may have unmapped some parts of the segment, and put other memory there. Or it has
 * moved the segment to `start`. */
static bool find_attached(const void *start, uintptr_t from, struct region *part) {
    for (; regions_copy_from(from, part) && part->range.base - (uintptr_t)start <= largest_segment;
         from = range_end(&part->range)) {
        if (part->range.base == (uintptr_t)start || (start && part->attached_at == start))
            return true;
    }
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each part, which has work before and after the call
int reach_shmdt(int (*real)(const void *), const void *start, const void *caller) {
    struct region old;
    if (!find_attached(start, (uintptr_t)start, &old))
        return real(start);
    old = withdraw(old.range);
    release_range(old.range, RELEASE_PATIENTLY, caller);
    int result = reach_shmdt(real, start, caller), error = errno;
    if (result == 0)
        release_hole(old.range);
    else
        restore(old);
    errno = error;
    return result;
}
