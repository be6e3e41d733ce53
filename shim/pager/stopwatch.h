/* Times kernels for the planner's costs. The pager's context is entered for every call. */
#pragma once

#include "shim/gpu/gpu.h"
#include "shim/pager/plan/planner.h"

enum { STOPWATCH_LAPS = 32 };

struct stopwatch {
    const struct gpu_paging *driver;
    unsigned first, running;
    unsigned trials; /* among those; they need the link to themselves */
    struct lap {
        _Atomic enum { LAP_VOID, LAP_RESERVED, LAP_STARTED, LAP_STOPPED } state;
        void *start, *stop;
        struct run run;
        bool is_trial;
        uint64_t bytes_in; /* the planner's, at its start */
    } laps[STOPWATCH_LAPS];
};

/* NULL when this launch cannot be timed. It needs no context. */
struct lap *stopwatch_reserve(struct stopwatch *stopwatch, struct run run,
                              const struct planner *planner);
/* On the launching thread, without the lock. The second follows every reservation. */
void stopwatch_start(const struct stopwatch *stopwatch, struct lap *lap, void *stream);
void stopwatch_stop(const struct stopwatch *stopwatch, struct lap *lap, void *stream, bool has_run);

/* Hands the planner the oldest laps, as far as they have ended. */
void stopwatch_collect(struct stopwatch *stopwatch, struct planner *planner);
