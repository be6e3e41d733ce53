#include "shim/placements/pager/progress.h"

#include "shim/gpu/cuda/driver.h"
#include "shim/gpu/gpu.h"

void progress_record(struct progress *progress, uint64_t time, void *stream) {
    struct milestone *milestone = &progress->milestones[time % PROGRESS_EVENTS];
    if (progress->is_lost || time <= progress->finished)
        return;
    if (time - progress->finished >= PROGRESS_EVENTS ||
        (!milestone->event &&
         cuda.cuEventCreate(&milestone->event, CUDA_EVENT_NO_TIMING) != GPU_OK) ||
        cuda.cuEventRecord(milestone->event, stream) != GPU_OK)
        progress_lose(progress);
    else
        milestone->time = time;
}

bool progress_advance(struct progress *progress) {
    uint64_t before = progress->finished;
    while (!progress->is_lost) {
        const struct milestone *next =
            &progress->milestones[(progress->finished + 1) % PROGRESS_EVENTS];
        if (next->time != progress->finished + 1 || cuda.cuEventQuery(next->event) != GPU_OK)
            break;
        progress->finished++;
    }
    return progress->finished > before;
}
