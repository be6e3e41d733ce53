#include "shim/pager/stopwatch.h"

#include "shim/pager/trace.h"

struct lap *stopwatch_reserve(struct stopwatch *stopwatch, struct run run,
                              const struct planner *planner) {
    if (stopwatch->running == STOPWATCH_LAPS)
        return NULL;
    struct lap *lap = &stopwatch->laps[(stopwatch->first + stopwatch->running++) % STOPWATCH_LAPS];
    *lap = (struct lap){LAP_RESERVED, lap->start,        lap->stop,
                        run,          planner->is_trial, planner->bytes_in};
    stopwatch->trials += lap->is_trial;
    return lap;
}

void stopwatch_start(const struct stopwatch *stopwatch, struct lap *lap, void *stream) {
    const struct gpu_paging *driver = stopwatch->driver;
    if ((lap->start || driver->create_event(&lap->start, true) == GPU_OK) &&
        (lap->stop || driver->create_event(&lap->stop, true) == GPU_OK) &&
        driver->record_event(lap->start, stream) == GPU_OK)
        lap->state = LAP_STARTED;
}

void stopwatch_stop(const struct stopwatch *stopwatch, struct lap *lap, void *stream,
                    bool has_run) {
    bool is_timed = lap->state == LAP_STARTED && has_run &&
                    stopwatch->driver->record_event(lap->stop, stream) == GPU_OK;
    lap->state = is_timed ? LAP_STOPPED : LAP_VOID;
}

void stopwatch_collect(struct stopwatch *stopwatch, struct planner *planner) {
    while (stopwatch->running > 0) {
        struct lap *lap = &stopwatch->laps[stopwatch->first];
        int state = lap->state, status = state == LAP_VOID ? GPU_INVALID_VALUE : GPU_NOT_READY;
        if (state == LAP_STOPPED)
            status = stopwatch->driver->time_between(lap->start, lap->stop, &lap->run.nanoseconds);
        if (status == GPU_NOT_READY)
            return;
        if (status == GPU_OK) {
            lap->run.had_link_alone &= lap->bytes_in == planner->bytes_in;
            trace_run(&lap->run);
            costs_note_run(&planner->costs, lap->run);
        }
        stopwatch->trials -= lap->is_trial;
        stopwatch->first = (stopwatch->first + 1) % STOPWATCH_LAPS;
        stopwatch->running--;
    }
}
