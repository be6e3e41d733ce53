/* When a stale report is worth rewriting. There is no timer: a thread or a signal of ours would
 * disturb the job, so the only chances are the calls that the job makes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed. Times are in ms. */
struct pace {
    _Atomic uint64_t due, interval;
    uint64_t written_peak;
};

/* A launch or a wait often ends a burst of allocations, so a few may borrow from the future. */
bool pace_is_due(const struct pace *pace, uint64_t now, bool may_borrow);

/* Growth by a fixed ratio cannot wait, and happens a bounded number of times. */
bool pace_has_outgrown(const struct pace *pace, uint64_t peak);

/* `urgent` writes are bounded in number, so they do not put off the others. */
void pace_wrote(struct pace *pace, uint64_t began, uint64_t ended, bool urgent);
