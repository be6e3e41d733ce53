#include "shim/pager/settling.h"

#include "shim/base/clock.h"
#include "shim/pager/in_place.h"
#include "shim/pager/plan/schedule.h"

void settling_ask(struct chunk *chunk) {
    struct pager *pager = chunk->block->pager;
    if (chunk_is_in_place(chunk))
        return;
    list_append(&pager->leaving, &chunk->placed);
    state_ask_review(pager, 0);
}

static void unsettle(struct chunk *chunk) {
    planner_set_settled(&chunk->plan, false);
    thrashing_note_return(&chunk->thrashing);
}

void settling_end_rounds(struct pager *pager) {
    uint64_t launch = gate_launches(), time = clock_nanoseconds();
    pager->touches.in_round = 0;
    EACH_CHUNK_ON(chunk, pager->open, open) {
        bool is_touched = chunk->touches > 0, is_settled = chunk->plan.is_settled;
        chunk->touches = 0;
        if (!is_touched || !thrashing_note_round(&chunk->thrashing, is_settled, launch, time))
            continue;
        if (is_settled) {
            unsettle(chunk);
            state_ask_review(pager, 0);
        } else if (chunk->preference != PREFERS_DEVICE && !chunk->plan.array->is_fixed) {
            settling_ask(chunk);
        }
    }
}

/* A hold's end asks for the next review. */
static bool may_return(struct chunk *chunk, uint64_t launch) {
    if (chunk->block->cannot_move || chunk->block->is_frozen || chunk->plan.array->is_fixed ||
        in_place_is_kept(chunk))
        return false;
    uint64_t quiet_at = thrashing_quiet_at(&chunk->thrashing);
    if (chunk->plan.is_settled && launch < quiet_at) {
        state_ask_review(chunk->block->pager, quiet_at);
        return false;
    }
    if (in_place_is_held(chunk))
        return false;
    if (chunk->plan.is_settled)
        unsettle(chunk);
    return true;
}

static bool has_space(const struct pager *pager, const struct chunk *chunk) {
    return !schedule_must_evict(&pager->planner, chunk->plan.range.size);
}

void settling_review(struct pager *pager) {
    uint64_t launch = gate_launches();
    if (launch < pager->review_at)
        return;
    state_set_review(pager, UINT64_MAX);
    bool has_work = !list_is_empty(&pager->leaving);
    EACH_CHUNK_ON(chunk, pager->in_place, placed) {
        has_work |= may_return(chunk, launch) && has_space(pager, chunk);
    }
    if (!has_work)
        return;
    bool is_paused = gate_pause(pager), has_failed = !is_paused;
    if (is_paused) {
        EACH_CHUNK_ON(chunk, pager->leaving, placed) {
            if (chunk->plan.array->is_fixed || in_place_settle(chunk, false) != GPU_OK) {
                list_remove(&chunk->placed);
                thrashing_note_return(&chunk->thrashing);
            }
        }
        EACH_CHUNK_ON(chunk, pager->in_place, placed) {
            if (!has_failed && may_return(chunk, launch) && has_space(pager, chunk))
                has_failed = in_place_to_device(chunk) != GPU_OK;
        }
        gate_end_pause();
    }
    /* The card may be full of what is not paged, and then there is no space to try for. */
    if (is_paused && has_failed)
        state_refresh_limit(pager);
    if (has_failed)
        state_ask_review(pager, launch + THRASHING_QUIET_LAUNCHES);
}
