/* For `overlap`: how far the device has got, in the planner's time. One event follows each work.
 * The pager's home is entered for every call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PROGRESS_EVENTS = 2048 };

struct progress {
    uint64_t finished; /* all work up to this time has ended */
    bool is_lost; /* some work was not followed, so nothing is known until the device is idle */
    struct milestone {
        void *event;
        uint64_t time; /* of the work that it was last recorded behind */
    } milestones[PROGRESS_EVENTS];
};

static inline void progress_lose(struct progress *progress) {
    progress->is_lost = true;
}

static inline void progress_note_idle(struct progress *progress, uint64_t finished) {
    progress->finished = finished;
    progress->is_lost = false;
}

void progress_record(struct progress *progress, uint64_t time, void *stream);

/* True if it has got further. */
bool progress_advance(struct progress *progress);
