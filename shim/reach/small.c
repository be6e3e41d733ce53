#include "shim/reach/small.h"

#include <gnu/libc-version.h>
#include <string.h>

#include "shim/base/allocator.h"
#include "shim/base/loader.h"
#include "shim/base/scope.h"
#include "shim/reach/arenas.h"
#include "shim/reach/pins.h"
#include "shim/reach/release.h"
#include "shim/reach/trim.h"

#define SLOW_PATH __attribute__((noinline, cold))

/* The flags in the word before a block of glibc's, which are part of its ABI in all but name. */
enum { IS_MMAPPED = 2, IS_IN_ARENA = 4, CHUNK_FLAGS = 7 };

enum { SLOT_BITS = 12, LEAF_BITS = 30, ADDRESS_BITS = 48, SLOTS = 1 << (LEAF_BITS - SLOT_BITS) };

/* A byte for each 4 KiB: whether it lies in a region already. Written under the regions' lock. */
static uint8_t *leaves[1 << (ADDRESS_BITS - LEAF_BITS)];

/* The numbers of most noted pages, by their low bits: a test with half the instructions. */
static uintptr_t *shortcuts;
#define SHORTCUTS_SIZE (sizeof *shortcuts << (32 - SLOT_BITS))

static size_t small_limit;
static bool is_glibc;
static struct loaded_object allocator;
static THREAD_LOCAL ssize_t left_to_free;

static inline uint8_t **leaf_of(uintptr_t address) {
    return &leaves[address << (64 - ADDRESS_BITS) >> (64 - ADDRESS_BITS + LEAF_BITS)];
}

static inline bool is_noted(uintptr_t address) {
    const uint8_t *leaf = __atomic_load_n(leaf_of(address), __ATOMIC_ACQUIRE);
    return leaf && __atomic_load_n(&leaf[(address >> SLOT_BITS) % SLOTS], __ATOMIC_ACQUIRE);
}

static inline uintptr_t *shortcut_of(uintptr_t address) {
    return &shortcuts[(uint32_t)address >> SLOT_BITS];
}

static void set_slots(struct range range, bool value) {
    for (uintptr_t at = range.base; at < range_end(&range); at += 1 << SLOT_BITS) {
        if (value && !*leaf_of(at))
            __atomic_store_n(leaf_of(at), pages_map(SLOTS), __ATOMIC_RELEASE);
        if (*leaf_of(at))
            __atomic_store_n(&(*leaf_of(at))[(at >> SLOT_BITS) % SLOTS], value, __ATOMIC_RELEASE);
        if (value || *shortcut_of(at) == at >> SLOT_BITS)
            __atomic_store_n(shortcut_of(at), value ? at >> SLOT_BITS : 0, __ATOMIC_RELEASE);
    }
}

void small_forget(struct range range) {
    set_slots(range, false);
}

static inline size_t header_of(const void *block) {
    return ((const size_t *)block)[-1];
}

static bool is_mapped_alone(const void *block) {
    return is_glibc && header_of(block) & IS_MMAPPED;
}

struct region small_region_of(void *block, size_t size) {
    uintptr_t start = (uintptr_t)block;
    if (!is_mapped_alone(block)) {
        bool is_in_arena = is_glibc && header_of(block) & IS_IN_ARENA;
        return (struct region){range_of_pages(start, size ?: 1),
                               is_in_arena ? REGION_ARENA : REGION_HEAP, .extent = EXTENT_WHOLE};
    }
    size_t lead = ((const size_t *)block)[-2];
    return (struct region){range_of_pages(start - 2 * sizeof lead - lead,
                                          lead + (header_of(block) & ~(size_t)CHUNK_FLAGS)),
                           .kind = REGION_CHUNK};
}

static SLOW_PATH void add_region(void *block, size_t size, const void *caller) {
    struct region model = small_region_of(block, size);
    int error = errno;
    if (!regions_lock())
        return;
    model.maker = model.kind == REGION_CHUNK ? caller : NULL;
    struct region *region = regions_add(model);
    if (region && pins_gap_in(model.range).size > 0)
        regions_mark_pending(region);
    /* Only now, or another thread's block in these pages could get to a kernel before the pin. */
    if (region)
        set_slots(model.range, true);
    regions_unlock();
    errno = error;
}

/* Reached by tail calls, so that its return address is that of malloc. If not, the driver's own
 * blocks are only pinned needlessly. */
static __attribute__((noinline)) void *note(void *block, size_t size) {
    if (block && size < small_limit) {
        uintptr_t at = (uintptr_t)block, last = at + size - (size > 0);
        while (at < last && is_noted(at))
            at += 1 << SLOT_BITS;
        /* It may lie where an arena has been deleted. */
        if (!is_noted(LESSER(at, last)) || is_mapped_alone(block))
            add_region(block, size, CALLER);
    } else if (block && is_mapped_alone(block)) {
        regions_forget(small_region_of(block, size).range);
    }
    return block;
}

/* The end's shortcut holds the start's page only if the two are in one page. */
static inline void *noted(void *block, size_t size) {
    uintptr_t address = (uintptr_t)block;
    if (__builtin_expect(__atomic_load_n(shortcut_of(address + size), __ATOMIC_ACQUIRE) ==
                             address >> SLOT_BITS,
                         1))
        return block;
    return note(block, size);
}

void *reach_note_block(void *block, size_t size) {
    return noted(block, size);
}

static void *watch_malloc(size_t size) {
    return noted(bare_allocator.malloc(size), size);
}

static void *watch_calloc(size_t count, size_t size) {
    return noted(bare_allocator.calloc(count, size), count * size);
}

static int watch_posix_memalign(void **block, size_t alignment, size_t size) {
    int error = bare_allocator.posix_memalign(block, alignment, size);
    if (error == 0)
        noted(*block, size);
    return error;
}

static void *watch_aligned_alloc(size_t alignment, size_t size) {
    return noted(bare_allocator.aligned_alloc(alignment, size), size);
}

static void *watch_memalign(size_t alignment, size_t size) {
    return noted(bare_allocator.memalign(alignment, size), size);
}

static void *watch_valloc(size_t size) {
    return noted(bare_allocator.valloc(size), size);
}

static SLOW_PATH void free_mapped(void *block, const void *caller) {
    struct range range = small_region_of(block, 0).range;
    int error = errno;
    regions_forget(range);
    if (release_range(range, RELEASE_BRIEFLY, caller))
        bare_allocator.free(block);
    else
        release_later(range, block);
    errno = error;
}

static SLOW_PATH void free_after_many(void *block, const void *caller) {
    left_to_free = TRIM_STEP;
    if (is_mapped_alone(block)) {
        free_mapped(block, caller);
    } else {
        bare_allocator.free(block);
        trim_note_frees(caller);
    }
}

static void watch_glibc_free(void *block) {
    if (!block)
        return;
    size_t header = header_of(block);
    if (__builtin_expect(header & IS_MMAPPED || (left_to_free -= (ssize_t)header) < 0, 0))
        free_after_many(block, CALLER);
    else
        bare_allocator.free(block);
}

/* glibc would remap it. */
static SLOW_PATH void *realloc_mapped(void *block, size_t size, const void *caller) {
    struct range range = small_region_of(block, 0).range;
    size_t held = bare_allocator.malloc_usable_size(block);
    void *moved;
    regions_forget(range);
    if (!pins_overlap(range)) {
        moved = bare_allocator.realloc(block, size);
    } else if ((moved = size > 0 ? bare_allocator.malloc(size) : NULL) || size == 0) {
        if (moved)
            memcpy(moved, block, LESSER(held, size));
        free_mapped(block, caller);
    }
    if (!moved && size > 0)
        note(block, less_or_zero(held, page_size()));
    return note(moved, size);
}

static void *watch_realloc(void *block, size_t size) {
    if (block && is_mapped_alone(block))
        return realloc_mapped(block, size, CALLER);
    return noted(bare_allocator.realloc(block, size), size);
}

bool small_start(size_t limit) {
    small_limit = limit;
    is_glibc = loader_same_object(bare_allocator.malloc, gnu_get_libc_version);
    if (!is_glibc)
        loader_object_at(bare_allocator.malloc, &allocator);
    else
        arenas_start();
    if (limit > 0 && !(shortcuts = pages_map(SHORTCUTS_SIZE)))
        return false;
    if (limit > 0)
        next_allocator = (struct allocator){
            .malloc = watch_malloc,
            .free = is_glibc ? watch_glibc_free : bare_allocator.free,
            .calloc = watch_calloc,
            .realloc = watch_realloc,
            .posix_memalign = watch_posix_memalign,
            .aligned_alloc = watch_aligned_alloc,
            .memalign = watch_memalign,
            .valloc = watch_valloc,
            .malloc_usable_size = bare_allocator.malloc_usable_size,
        };
    return true;
}

/* Not in the fork handler, where old glibc still holds its locks. */
static void first_free_in_child(void *block) {
    __atomic_store_n(&next_allocator.free, bare_allocator.free, __ATOMIC_RELAXED);
    trim_hand_back();
    bare_allocator.free(block);
}

/* A pointer at a time, as other threads are reading them. */
void small_stop(void) {
#define RESTORE(result, name, parameters)                                                          \
    __atomic_store_n(&next_allocator.name, bare_allocator.name, __ATOMIC_RELAXED);
    ALLOCATOR_CALLS(RESTORE)
    if (trim_is_in_charge())
        __atomic_store_n(&next_allocator.free, first_free_in_child, __ATOMIC_RELAXED);
}

bool small_notes(size_t size) {
    return size < small_limit;
}

bool small_is_glibc(void) {
    return is_glibc;
}

bool small_is_allocator(const void *code) {
    return loader_object_holds(&allocator, code);
}
