/* The ordinary memory that kernels should reach. Which parts are pinned is decided at a launch. */
#pragma once

#include "shim/base/list.h"
#include "shim/base/pages.h"
#include "shim/reach/reach.h"

/* In the order in which they get host_limit. */
enum region_kind {
    REGION_STACK,
    REGION_GLOBALS,
    REGION_HEAP,
    REGION_ARENA, /* one of glibc's heaps for other threads */
    REGION_CHUNK, /* a block that glibc has mapped by itself */
    REGION_MAPPING,
    REGION_RETIRED, /* the program has given it up, but it is still pinned */
    REGION_KINDS,
};

enum extent {
    EXTENT_UNDECIDED,
    EXTENT_WHOLE,
    EXTENT_TOUCHED, /* and what lies behind a kernel's argument */
    EXTENT_NONE,    /* it is the driver's or the allocator's */
};

struct region {
    struct range range;
    enum region_kind kind;
    enum extent extent;
    const void *maker;       /* the code that asked for it */
    int map_flags;           /* as given to mmap */
    void *block;             /* for a retired chunk, what is to be freed */
    const void *attached_at; /* the start of its System V segment */
    bool is_named;           /* a kernel's argument has pointed into it */
    uint64_t untouched;      /* bytes that were pinned on the chance of a stored pointer */
    const char *obstacle;
    struct link pending, taken_up;
};

/* A smaller region is always pinned whole. */
#define REGION_LARGE (2 * MIB)
/* One with this much untouched is address space and not data, also when a kernel names it. */
#define REGION_SPARSE (2 * GIB)

static inline bool region_is_heap(enum region_kind kind) {
    return kind == REGION_HEAP || kind == REGION_ARENA;
}

static inline struct range range_between(uintptr_t start, uintptr_t end) {
    return (struct range){.base = start, .size = less_or_zero(end, start)};
}

static inline struct range range_shared(struct range a, struct range b) {
    return range_between(GREATER(a.base, b.base), LESSER(range_end(&a), range_end(&b)));
}

static inline struct range range_of_pages(uintptr_t start, size_t size) {
    return range_between(round_down(start, page_size()), round_up(start + size, page_size()));
}

bool is_own_code(const void *caller);

/* Guards regions and pins. False in a signal handler that has interrupted its holder. */
bool regions_lock(void);
void regions_unlock(void);

/* These three lock. What was there before gives way, but for heap of the same kind. */
void regions_claim(struct region model);
void regions_forget(struct range range);
/* A copy of the lowest region that ends after `address`. */
bool regions_copy_from(uintptr_t address, struct region *copy);

/* The caller of the rest holds the lock. */
struct region *regions_from(uintptr_t address);
struct region *regions_at(uintptr_t address);
/* For an argument that lies just outside a mapping or globals, the nearest address inside; or 0. */
uintptr_t regions_beside(uintptr_t address);
/* NULL when there is no memory. The region is not pending yet. */
struct region *regions_add(struct region model);
void regions_remove(struct range range);

// NOLINTBEGIN(bugprone-macro-parentheses): it declares the name
#define EACH_REGION_IN(region, span)                                                               \
    for (struct region *region = regions_from((span).base);                                        \
         region && region->range.base < range_end(&(span));                                        \
         region = regions_from(range_end(&region->range)))
// NOLINTEND(bugprone-macro-parentheses)

#define ALL_ADDRESSES ((struct range){.size = UINTPTR_MAX})

/* The next launch is to look at it. */
void regions_mark_pending(struct region *region);
void regions_mark_pending_in(struct range range);
/* Sets the pending regions aside, to be given out one by one. False if there is none. */
bool regions_take_up_pending(void);
struct region *regions_next_taken_up(void);
/* Whether the range has changed since. It locks. */
bool regions_have_changed(struct range range);

/* The sum of `untouched`. */
uint64_t regions_untouched(void);
void regions_add_untouched(struct region *region, uint64_t bytes);
