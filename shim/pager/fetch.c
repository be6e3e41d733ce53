#include "shim/pager/fetch.h"

#include "shim/pager/moves.h"
#include "shim/pager/service.h"
#include "shim/pager/steps.h"
#include "shim/placements/captures.h"
#include "shim/report/tally.h"

/* After so long with no launch ending, those that run may be waiting for the present one. */
#define PROGRESS_TIMEOUT (40 * MILLISECOND)

enum { LEAST_BOUNDED_RUN = 4, LEAST_LEAD = 2 };

static void note_if_idle(struct pager *pager) {
    const struct progress *progress = &pager->progress;
    if (!pager->idle_since && !progress->is_lost && progress->finished + 1 >= pager->planner.now)
        pager->idle_since = clock_nanoseconds();
}

/* One turn of a wait beside running work. False once that seems to stand still, or the copies have
 * been given up. */
static bool await_change(struct pager *pager, enum outcome outcome, uint64_t *since) {
    bool has_changed = outcome == OUTCOME_TAKEN || prefetch_poll(pager) || moves_map_landed(pager);
    note_if_idle(pager);
    uint64_t now = clock_nanoseconds();
    if (has_changed) {
        *since = now;
    } else if (outcome == OUTCOME_WAITS_FOR_WORK && now - *since > PROGRESS_TIMEOUT) {
        pager->stuck_at = pager->progress.finished;
        return false;
    } else if (outcome == OUTCOME_WAITS_FOR_COPY && !moves_are_busy(pager)) {
        return false;
    } else {
        service_faults(pager);
        clock_pause(now - *since);
    }
    return true;
}

static bool can_follow(const struct pager *pager) {
    return planner_overlaps(&pager->planner) && !pager->progress.is_lost &&
           pager->stuck_at != pager->progress.finished && !captures_any();
}

static void fetch_beside_work(struct pager *pager) {
    const struct progress *progress = &pager->progress;
    uint64_t since = clock_nanoseconds(), seen = UINT64_MAX;
    for (enum outcome outcome = OUTCOME_TAKEN;;) {
        if (seen != since) {
            if (!steps_prepare_beside_work(pager))
                return;
            outcome =
                steps_take_beside_work(pager, schedule_wanted(&pager->planner, progress->finished));
        }
        seen = since;
        if (outcome == OUTCOME_IMPOSSIBLE || !await_change(pager, outcome, &since))
            return;
    }
}

/* An unbounded launch stops all moves until it has ended. So it waits, for as long as the bounded
 * ones before it keep the device busy and chunks can move beside them. */
static bool may_wait_for_bounded(const struct pager *pager) {
    const struct planner *planner = &pager->planner;
    return planner->is_unbounded && planner->last_unbounded + LEAST_BOUNDED_RUN < planner->now &&
           pager->progress.finished + LEAST_LEAD < planner->now && can_follow(pager);
}

static void prefetch_before_unbounded(struct pager *pager) {
    struct planner *planner = &pager->planner;
    uint64_t since = clock_nanoseconds();
    while (may_wait_for_bounded(pager) && schedule_ahead(planner, planner->now).kind != STEP_NONE) {
        for (uint64_t seen = since; seen == since;) {
            enum outcome waits =
                moves_are_busy(pager) ? OUTCOME_WAITS_FOR_COPY : OUTCOME_WAITS_FOR_WORK;
            if (!await_change(pager, prefetch_step(pager) ? OUTCOME_TAKEN : waits, &since))
                return;
        }
    }
}

/* The link goes on with later chunks while the launch waits for its own. */
static void prefetch_while_landing(struct pager *pager) {
    uint64_t since = clock_nanoseconds();
    for (const struct plan_chunk *chunk = pager->planner.referenced; chunk;
         chunk = chunk->next_referenced) {
        while (chunk->is.moving)
            await_change(pager, prefetch_step(pager) ? OUTCOME_TAKEN : OUTCOME_WAITS_FOR_COPY,
                         &since);
    }
}

/* The time of a pause that only brought chunks from the CPU's pages is not paging's. */
static void end_pause(struct pager *pager, uint64_t start_time) {
    if (pager->planner.is_unbounded || !pager->planner.is_pending)
        moves_finish_all(pager);
    else if (pager->spares_unnamed)
        moves_finish_started(pager, true);
    gate_end_pause();
    if (pager->alerts & ALERT_PAGING) {
        tally_count(COUNTER_PAGING_PAUSES, 1);
        tally_count(COUNTER_PAGING_MICROSECONDS, (clock_nanoseconds() - start_time) / MICROSECOND);
    }
}

static uint64_t slow_moves(const struct pager *pager) {
    return pager->slow_moves + pager->frames.host_frames_made;
}

static void fetch_in_pause(struct pager *pager) {
    struct planner *planner = &pager->planner;
    if (!gate_pause(pager))
        return;
    progress_note_idle(&pager->progress, planner->now - 1);
    note_if_idle(pager);
    uint64_t start_time = clock_nanoseconds(), bytes_before = planner->bytes_in;
    uint64_t slow_before = slow_moves(pager);
    for (uint64_t since = start_time;;) {
        steps_prepare_in_pause(pager);
        enum outcome outcome = steps_take_in_pause(pager, schedule_in_pause(planner, bytes_before));
        if (outcome == OUTCOME_IMPOSSIBLE)
            break;
        for (uint64_t seen = since;
             seen == since && (outcome == OUTCOME_TAKEN || moves_are_busy(pager));)
            await_change(pager, outcome, &since);
    }
    end_pause(pager, start_time);
    if (planner->is_unbounded && slow_moves(pager) == slow_before)
        costs_note_move(&planner->costs, clock_nanoseconds() - start_time,
                        planner->bytes_in - bytes_before);
}

static bool is_limit_stale(const struct pager *pager) {
    return pager->planner.wanted.first && clock_nanoseconds() - pager->limit_time > SECOND;
}

bool fetch_is_needless(const struct pager *pager) {
    const struct planner *planner = &pager->planner;
    return !planner->wanted.first && !planner->lacks_mapping &&
           pager->frames.device_bytes <= pager->limit &&
           !(planner->is_unbounded && (planner->unmapped.first || may_wait_for_bounded(pager)));
}

static bool can_fetch(struct planner *planner) {
    return schedule_wanted(planner, SCHEDULE_ALL_FINISHED).kind != STEP_NONE;
}

const char *fetch_for_launch(struct pager *pager, const char *unknown_kernel) {
    struct planner *planner = &pager->planner;
    if (is_limit_stale(pager))
        state_refresh_limit(pager);
    while (prefetch_poll(pager)) {
    }
    note_if_idle(pager);
    if (!unknown_kernel && pager->progress.finished < planner->last_unbounded)
        unknown_kernel = pager->unknown_kernel;
    bool pauses = unknown_kernel && planner->may_overlap &&
                  (can_fetch(planner) || (planner->is_unbounded && planner->unmapped.first));
    if (can_follow(pager))
        fetch_beside_work(pager);
    if (can_fetch(planner))
        fetch_in_pause(pager);
    if (planner->is_unbounded) {
        prefetch_before_unbounded(pager);
        moves_finish_all(pager);
    } else if (planner->is_trial) {
        moves_finish_started(pager, false);
    } else {
        prefetch_while_landing(pager);
    }
    state_trim_frames(pager);
    pager->prefetch.next_tick = 0;
    return pauses ? unknown_kernel : NULL;
}

int fetch_map_reached(struct pager *pager) {
    const struct planner *planner = &pager->planner;
    int status = GPU_OK;
    for (struct plan_chunk *chunk = planner->referenced; chunk; chunk = chunk->next_referenced)
        status = status ?: moves_finish_chunk(chunk_of(chunk))
                               ?: planner->is_unbounded ? moves_finish_block(block_of_array(chunk->array)) : GPU_OK;
    for (struct plan_chunk *chunk = planner->reached; chunk; chunk = chunk->next_reached)
        status = status ?: moves_finish_chunk(chunk_of(chunk));
    for (struct array *array = planner->reached_arrays; array; array = array->next_reached)
        status = status ?: moves_finish_block(block_of_array(array));
    return status;
}

bool fetch_evict_to_budget(struct pager *pager) {
    struct planner *planner = &pager->planner;
    uint64_t before = pager->frames.device_bytes;
    if ((planner->device_bytes > planner->budget || moves_are_busy(pager)) && gate_pause(pager)) {
        uint64_t start_time = clock_nanoseconds();
        /* A chunk on its way holds a frame on each side, and cannot be chosen. */
        moves_finish_started(pager, false);
        planner_forget_launch(planner);
        progress_note_idle(&pager->progress, planner->now);
        do {
            if (pager->queues[false].count == COPY_QUEUE_LENGTH)
                moves_finish_started(pager, false);
            steps_prepare_in_pause(pager);
        } while (planner->device_bytes > planner->budget &&
                 steps_take_in_pause(pager, schedule_eviction(planner, SCHEDULE_ALL_FINISHED)) ==
                     OUTCOME_TAKEN);
        state_publish(pager);
        end_pause(pager, start_time);
    }
    frames_trim(&pager->frames, true, 0);
    return pager->frames.device_bytes < before;
}
