/* Moves chunks for the launches that are expected, beside those that run. The mover does so
 * whenever it has nothing else to do, so the link stays busy whatever the program's threads do. */
#pragma once

#include <stdatomic.h>

#include "shim/base/clock.h"

/* How often the mover looks while copies run. It does not sleep for so short a time. */
#define PREFETCH_TICK (20 * MICROSECOND)

struct pager;

struct prefetcher {
    atomic_bool is_awake;
    /* The mover's own. */
    uint64_t next_tick, last_tick, next_search;
    uint64_t last_launch, launch_time, move_time; /* the times: when it last saw one */
};

/* With the lock, for each launch whose end is followed. */
void prefetch_wake(struct pager *pager);

/* For the mover, with the lock and in the pager's context. The first ends what moves it can, and
 * follows the device; the second starts one move. True if anything changed. */
bool prefetch_poll(struct pager *pager);
bool prefetch_step(struct pager *pager);

/* For the mover, without the lock. Gives the time until it should be called again. */
uint64_t prefetch_in_background(struct pager *pager);
