/* The most bytes that were live in each step of a run, in a fixed amount of memory. */
#pragma once

#include "policy/policy.h"

enum {
    TIMELINE_STEPS = 256,
    /* One series for each placement, then their routed total. */
    TIMELINE_ROUTED = PLACEMENT_COUNT,
    TIMELINE_SERIES,
};

/* Starts zeroed. */
struct timeline {
    unsigned doublings; /* a step lasts 2^doublings ms */
    size_t step;        /* the one that holds the present */
    uint64_t live[TIMELINE_SERIES];
    uint64_t peaks[TIMELINE_STEPS][TIMELINE_SERIES];
};

/* Carries the live bytes forward to `now_ms`, merging pairs of steps when they run out. */
void timeline_advance(struct timeline *timeline, uint64_t now_ms);
void timeline_set(struct timeline *timeline, unsigned series, uint64_t live);

/* Forgets the past and keeps what is live. */
void timeline_restart(struct timeline *timeline);
