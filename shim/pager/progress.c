#include "shim/pager/progress.h"

/* NULL if that time needs no milestone, or can have none. */
static struct milestone *milestone_for(struct progress *progress, uint64_t time) {
    uint64_t finished = progress->finished;
    if (progress->is_lost || time <= finished)
        return NULL;
    if (time - finished < PROGRESS_EVENTS)
        return &progress->milestones[time % PROGRESS_EVENTS];
    progress_lose(progress);
    return NULL;
}

static void publish(struct milestone *milestone, uint64_t time, bool is_skipped) {
    milestone->is_skipped = is_skipped;
    atomic_store_explicit(&milestone->time, time, memory_order_release);
}

void progress_skip(struct progress *progress, uint64_t time) {
    struct milestone *milestone = milestone_for(progress, time);
    if (milestone)
        publish(milestone, time, true);
}

void progress_record(struct progress *progress, uint64_t time, void *stream) {
    struct milestone *milestone = milestone_for(progress, time);
    if (!milestone)
        return;
    if ((!milestone->event && progress->driver->create_event(&milestone->event, false) != GPU_OK) ||
        progress->driver->record_event(milestone->event, stream) != GPU_OK)
        progress_lose(progress);
    else
        publish(milestone, time, false);
}

bool progress_advance(struct progress *progress) {
    uint64_t before = progress->finished;
    while (!progress->is_lost) {
        const struct milestone *next =
            &progress->milestones[(progress->finished + 1) % PROGRESS_EVENTS];
        if (next->time != progress->finished + 1 ||
            (!next->is_skipped && progress->driver->query_event(next->event) != GPU_OK))
            break;
        progress->finished++;
    }
    return progress->finished > before;
}
