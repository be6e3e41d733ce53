#include "shim/pager/plan/wants.h"

#include "shim/pager/plan/schedule.h"

static void want(struct planner *planner, struct plan_chunk *chunk, uint64_t least_absence) {
    chunk->least_absence = least_absence;
    if (wants_can_come(chunk))
        list_append(&planner->wanted, &chunk->wanted);
}

/* Whether the chunk would be used again before it had to leave, often enough to pay for a move. */
static bool pays_to_move(const struct planner *planner, struct plan_chunk *chunk, uint64_t cost) {
    const struct expectation *next = &chunk->next_use;
    uint64_t gap = next->time - planner->now;
    if (next->is_well_known && !next->finds_blank && wants_is_soon(planner, gap) &&
        !costs_is_sparse(&planner->costs, next->kernel))
        return true;
    /* A kernel that was timed on chunks beyond its data seems to cost nothing, and the program may
     * queue all its launches before a better timing arrives. */
    uint64_t least = chunk->pointer_time == planner->now ? COSTS_LINK : 0;
    chunk->debt = wants_is_soon(planner, chunk->last_gap) ? chunk->debt + GREATER(cost, least) : 0;
    return chunk->debt > 2 * planner->costs.move;
}

static void want_for_cheap_kernel(struct planner *planner) {
    uint64_t cost = costs_in_place(&planner->costs, planner->kernel), coming = 0;
    schedule_refresh_horizon(planner);
    for (struct plan_chunk *chunk = planner->referenced; chunk; chunk = chunk->next_referenced) {
        if (!chunk->is.on_device && (chunk->is_blank || pays_to_move(planner, chunk, cost) ||
                                     !schedule_must_evict(planner, coming + chunk->range.size))) {
            uint64_t gap =
                LESSER(chunk->next_use.time - planner->now, chunk->last_gap ?: UINT64_MAX);
            want(planner, chunk, chunk->is_blank ? 0 : WANTS_MARGIN * gap);
            coming += chunk->range.size;
        }
    }
}

static bool needs_copy(const struct plan_chunk *chunk) {
    return !chunk->is.on_device && !chunk->is_blank;
}

void wants_choose(struct planner *planner, bool is_prefetch) {
    uint64_t on_host = 0, all = 0, left_in_place = 0;
    for (struct plan_chunk *chunk = planner->referenced; chunk; chunk = chunk->next_referenced) {
        on_host += needs_copy(chunk) ? chunk->range.size : 0;
        all += chunk->range.size;
    }
    bool is_sizable = on_host >= planner->chunk_size / 4;
    if (!is_prefetch && costs_is_cheap(&planner->costs, planner->kernel) &&
        (is_sizable || planner->kernel == COSTS_COPY)) {
        want_for_cheap_kernel(planner);
        return;
    }
    /* A trial leaves only the first few chunks in place, which the kernel is sure to touch. */
    planner->is_trial = !is_prefetch && is_sizable && planner->has_overflowed &&
                        schedule_must_evict(planner, on_host) &&
                        costs_wants_trial(&planner->costs, planner->kernel);
    if (planner->is_trial)
        left_in_place = GREATER(planner->chunk_size, all / 8);
    for (struct plan_chunk *chunk = planner->referenced; chunk; chunk = chunk->next_referenced) {
        if (left_in_place > 0 && needs_copy(chunk))
            left_in_place = less_or_zero(left_in_place, chunk->range.size);
        else
            want(planner, chunk, 0);
    }
}
