/* How far the device has got, in the planner's time. One event follows each launch. The pager's
 * context is entered for every call. */
#pragma once

#include <stdatomic.h>

#include "shim/gpu/gpu.h"

enum { PROGRESS_EVENTS = 4096 };

struct progress {
    const struct gpu_paging *driver;
    _Atomic uint64_t finished; /* all launches up to this time have ended */
    /* Some launch was not followed, so nothing is known until the device is idle. */
    atomic_bool is_lost;
    struct milestone {
        void *event;
        bool is_skipped;
        _Atomic uint64_t time; /* of the launch that it was last recorded behind */
    } milestones[PROGRESS_EVENTS];
};

static inline void progress_lose(struct progress *progress) {
    if (!progress->is_lost)
        progress->is_lost = true;
}

static inline void progress_note_idle(struct progress *progress, uint64_t finished) {
    progress->finished = finished;
    progress->is_lost = false;
}

/* No launch will be made at this time. */
void progress_skip(struct progress *progress, uint64_t time);

/* From inside the gate, and without the lock: the mover may hold that while it waits for this. */
void progress_record(struct progress *progress, uint64_t time, void *stream);

/* True if it has got further. */
bool progress_advance(struct progress *progress);
