#include "shim/pager/plan/wants.h"

#include "shim/pager/plan/schedule.h"

static void want(struct planner *planner, struct plan_chunk *chunk, uint64_t least_rarity) {
    chunk->least_rarity = least_rarity;
    if (wants_can_come(chunk))
        list_append(&planner->wanted, &chunk->wanted);
}

static bool needs_copy(const struct plan_chunk *chunk) {
    return !chunk->is.on_device && !chunk->is_blank;
}

/* A trial leaves only the first few chunks in place, which the kernel is sure to touch. */
static uint64_t bytes_for_trial(struct planner *planner) {
    uint64_t on_host = 0;
    for (struct plan_chunk *chunk = planner->referenced; chunk; chunk = chunk->next_referenced)
        on_host += needs_copy(chunk) ? chunk->referenced_size : 0;
    planner->is_trial = on_host >= planner->chunk_size / 4 && planner->has_overflowed &&
                        schedule_must_evict(planner, on_host) &&
                        costs_wants_trial(&planner->costs, planner->kernel);
    return planner->is_trial ? GREATER(planner->chunk_size / 2, planner->referenced_bytes / 8) : 0;
}

/* A chunk that is cheap to use in place still comes if something on the device is used far less. */
static void want_if_idler(struct planner *planner, struct plan_chunk *chunk) {
    uint64_t rarity = schedule_rarity(planner, chunk);
    if (chunk->burst.gap > 0 && rarity + rarity / 2 < planner->horizon)
        want(planner, chunk, rarity + rarity / 2 + 1);
}

void wants_choose(struct planner *planner, bool is_prefetch) {
    const struct costs *costs = &planner->costs;
    bool is_cheap = costs_is_cheap(costs, costs_expected(costs, planner->kernel));
    uint64_t left_in_place = is_prefetch || is_cheap ? 0 : bytes_for_trial(planner), coming = 0;
    for (struct plan_chunk *chunk = planner->referenced; chunk; chunk = chunk->next_referenced) {
        if (chunk->is.on_device)
            continue;
        if (left_in_place > 0 && needs_copy(chunk)) {
            left_in_place = less_or_zero(left_in_place, chunk->referenced_size);
        } else if (is_prefetch || chunk->is_blank || !costs_is_cheap(costs, chunk->use_cost) ||
                   !schedule_must_evict(planner, coming + chunk->range.size)) {
            want(planner, chunk, 0);
            coming += chunk->range.size;
        } else {
            want_if_idler(planner, chunk);
        }
    }
}
