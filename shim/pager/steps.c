#include "shim/pager/steps.h"

#include "shim/base/log.h"
#include "shim/pager/copies.h"
#include "shim/pager/drops.h"
#include "shim/pager/in_place.h"
#include "shim/pager/moves.h"
#include "shim/pager/plan/tensors.h"
#include "shim/placements/captures.h"

enum { MOST_FETCHES = 4, CHUNKS_IN_WRITE_BACK = 2 };

/* False if there is none. One that cannot be dropped keeps its frame. */
static bool drop_dead_chunk(struct pager *pager, uint64_t finished) {
    struct planner *planner = &pager->planner;
    struct plan_chunk *dead = PLAN_CHUNK_OF(planner->dead_on_host.first, blank);
    bool is_due = dead && schedule_is_idle(planner, dead, finished);
    if (is_due && !(planner->is_pending && dead->reference_time == planner->now))
        drops_from_host(chunk_of(dead));
    if (is_due)
        list_set_member(&planner->dead_on_host, &dead->blank, false);
    else
        planner->spare_sizes = frames_spare_sizes(&pager->frames, false);
    return is_due;
}

void steps_prepare_in_pause(struct pager *pager) {
    while (drop_dead_chunk(pager, SCHEDULE_ALL_FINISHED)) {
    }
}

/* Any launch may get by during a drop. */
bool steps_prepare_beside_work(struct pager *pager) {
    while (!pager->progress.is_lost && !captures_any()) {
        if (!drop_dead_chunk(pager, pager->progress.finished))
            return true;
    }
    return false;
}

enum outcome steps_take_in_pause(struct pager *pager, struct step step) {
    if (step.kind != STEP_MOVE)
        return step.kind == STEP_WAIT ? OUTCOME_WAITS_FOR_WORK : OUTCOME_IMPOSSIBLE;
    struct chunk *chunk = chunk_of(step.chunk);
    bool inward = !step.chunk->is.on_device;
    /* The CPU writes without a launch. */
    if (chunk->block->has_pages && chunk->plan.array->contents == CONTENTS_ALLOCATED) {
        tensors_ignore(&pager->planner, chunk->plan.array);
        return OUTCOME_TAKEN;
    }
    int status = step.chunk->is.in_place ? in_place_to_device(chunk) : moves_start(pager, chunk);
    if (status == GPU_NOT_READY)
        return moves_are_busy(pager) ? OUTCOME_WAITS_FOR_COPY : OUTCOME_IMPOSSIBLE;
    if (status == FRAMES_PAST_HOST_LIMIT)
        log_warn_once(
            "host_limit leaves no room to move paged blocks, so they are used where they are");
    else if (status == GPU_OUT_OF_MEMORY && inward)
        state_refresh_limit(pager);
    return status == GPU_OK ? OUTCOME_TAKEN : OUTCOME_IMPOSSIBLE;
}

/* A mapping waits for a write-back that is under way. So those go in short batches, and what has
 * come in is mapped between them. */
enum outcome steps_take_beside_work(struct pager *pager, struct step step) {
    const struct plan_chunk *plan = step.chunk;
    if (step.kind != STEP_MOVE)
        return steps_take_in_pause(pager, step);
    if (plan->is.in_place || (pager->spares_unnamed && !plan->array->is_argument))
        return OUTCOME_IMPOSSIBLE;
    if (drops_is_blank(chunk_of(plan)) || copies_written(chunk_of(plan)).size < SMALLEST_CHUNK / 2)
        return steps_take_in_pause(pager, step);
    const struct copy_queue *queue = &pager->queues[!plan->is.on_device];
    if (moves_are_running(queue) &&
        (plan->is.on_device ? queue->batch_bytes >= CHUNKS_IN_WRITE_BACK * pager->planner.chunk_size
                            : queue->count >= MOST_FETCHES))
        return OUTCOME_WAITS_FOR_COPY;
    if (plan->is.on_device && !moves_are_running(queue) && moves_map_landed(pager))
        return OUTCOME_TAKEN;
    return steps_take_in_pause(pager, step);
}
