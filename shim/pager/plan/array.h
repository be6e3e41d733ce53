/* What the planner knows of paged memory. Time is the count of launches that it has taken in. */
#pragma once

#include "shim/base/list.h"
#include "shim/base/pages.h"
#include "shim/base/ranges.h"

/* What is known of the inside of an array. */
enum contents {
    CONTENTS_UNTOLD,
    CONTENTS_PLACED,    /* where some tensors lie */
    CONTENTS_ALLOCATED, /* where all do: the rest is dead */
    CONTENTS_IGNORED,   /* nothing, whatever is told */
};

/* One allocation. */
struct array {
    size_t size;
    uintptr_t end;
    bool adjoins; /* the program maps it beside others, and a tensor can span them */
    bool is_fixed;
    bool is_argument; /* of some kernel */
    _Atomic enum contents contents;
    size_t unmapped; /* how many of its chunks are on the planner's list of that name */
    uint64_t reach_time, busy_until;
    struct array *next_reached;
};

/* For a set of the sizes that chunks have. */
static inline uint64_t size_bit(size_t size) {
    return 1ULL << size / MIB % 64;
}

enum { FORECAST_CONTEXTS = 2 };

/* Where a chunk's bytes are. */
struct whereabouts {
    bool on_device; /* or on its way there */
    bool moving;
    bool unmapped;
    bool empty;    /* it has no memory on either side */
    bool in_place; /* in the CPU's own pages, which it leaves only in a pause */
};

/* What is expected of a chunk's next use. */
struct expectation {
    uint64_t time;
    unsigned kernel;
    uint32_t following_gap; /* to the use after that, to a power of two; 0 if unknown */
    bool finds_blank;
    bool is_well_known; /* the most telling context gave it */
};

/* The part of an array that moves as one. */
struct plan_chunk {
    struct range range;
    struct array *array;
    struct plan_chunk *next; /* in its array */
    struct whereabouts is;
    bool is_settled; /* on the host, for the CPU's sake */
    bool is_dead;    /* no tensor lies in it */
    bool is_blank;   /* dead, or unused since it was: its bytes need no copy */
    unsigned tensors;
    struct link side, wanted, unmapped, blank;

    uint64_t reference_time, pointer_time; /* the second: when an argument lay in this chunk */
    uint64_t reach_time, busy_until;
    struct plan_chunk *next_referenced, *next_reached;

    uint64_t last_use, last_gap, long_gap; /* the last: the longest of late */
    uint64_t contexts[FORECAST_CONTEXTS],
        earlier_contexts[FORECAST_CONTEXTS]; /* of its last uses */
    struct expectation next_use;
    uint32_t expected_gap; /* what the use before the last said of the gap after the last */

    /* The lowest and highest address that kernels have been given in it, where tensors may begin.
     */
    uintptr_t first_start, last_start;
    uint64_t start_time;
    uintptr_t copy_base, copy_end; /* of the last large copy that began in it */
    /* What using it in place has cost of late, in nanoseconds a MiB. */
    uint64_t debt;
    uint64_t least_absence; /* of a victim, while it is wanted */
};
