/* The registrations that cover ordinary memory. A pin is made and ended whole, under LOCK_PINNING;
 * its record is guarded by the regions' lock. */
#pragma once

#include "shim/reach/regions.h"

struct pin {
    struct range range;
    struct gpu_context owner;
    bool owner_persists; /* see gpu_own_context */
    bool is_programs;    /* the program made it, and it is only in our way */
    bool is_paged;       /* the same holds of memory that has moved to the pager */
    enum region_kind kind;
    bool is_writable;
    bool is_anonymous;   /* and private, so that zeroing can stand in for new pages */
    bool is_protected;   /* the CPU may have lost the right to write it */
    bool is_refused;     /* the driver would pin it only for reading */
    bool is_frozen;      /* see reach_freeze */
    bool is_for_program; /* it fills a gap in the program's registration, and may be in no region */
    bool is_stale;       /* the CPU has other pages there now, or more rights */
};

static inline bool pin_lacks_writes(const struct pin *pin) {
    return !pin->is_programs && !pin->is_writable && !pin->is_refused;
}

/* The caller holds the regions' lock. */
struct pin *pins_from(uintptr_t address);

// NOLINTBEGIN(bugprone-macro-parentheses): it declares the name
#define EACH_PIN_IN(pin, span)                                                                     \
    for (struct pin *pin = pins_from((span).base); pin && pin->range.base < range_end(&(span));    \
         pin = pins_from(range_end(&pin->range)))
// NOLINTEND(bugprone-macro-parentheses)

/* The first part of the range that no pin covers; its size is 0 if there is none. */
struct range pins_gap_in(struct range range);

/* The rest lock for themselves. */
bool pins_copy_from(uintptr_t address, struct pin *copy);
struct range pins_first_gap(struct range range);
/* Whether there is one of our own in the range. */
bool pins_overlap(struct range range);
uint64_t pins_heap_bytes(void);
bool pins_exist(void);

/* Whether pins_add may pin pages that lie in no region. */
enum warrant { FOR_REGION, FOR_PROGRAM };

/* Set when a pin was not made because another thread had just changed the memory. */
extern bool pins_were_outrun;

/* Gives REASON_NONE, also when the memory has just gone; REASON_HOST_LIMIT; or
 * REASON_DRIVER_REFUSED with `status`. */
enum reason pins_add(struct pin model, enum warrant warrant, int *status);
void pins_add_programs(struct range range, const struct gpu_context *context);
void pins_add_paged(struct range range);

/* Ends the pin, and makes its regions pending. No kernel may be using it. */
bool pins_end(const struct pin *pin);
/* The same for one that the driver has ended already. */
void pins_drop(uintptr_t base);

/* Keeps new pins out of a range whose pages are about to be dropped, while its regions stay. */
struct pins_bar {
    struct link link;
    struct range range;
};
void pins_bar(struct pins_bar *bar, struct range range);
void pins_unbar(struct pins_bar *bar);
/* Around a fork: new pins wait for its end, or until the time of pins_hold_for is up. */
void pins_hold_off(void);
void pins_allow(void);
void pins_hold_for(uint64_t nanoseconds);
/* In a child, whose other threads are gone. */
void pins_after_fork(void);

void pins_mark_stale(struct range range);
bool pins_any_stale(void);
