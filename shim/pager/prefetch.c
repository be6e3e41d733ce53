#include "shim/pager/prefetch.h"

#include <stdlib.h>

#include "shim/pager/moves.h"
#include "shim/pager/steps.h"

/* A search that finds nothing holds launches up, so it takes only a small share of the time. */
enum { SEARCH_SHARE = 12, MOST_STEPS = 8, REST_SHARE = 16 };

#define LEAST_REST (150 * MICROSECOND)
#define LONGEST_REST (2 * MILLISECOND)
#define DORMANT_AFTER (50 * MILLISECOND)

enum { ALERTS_AGAINST_MOVES = ALERT_GATE_SHUT | ALERT_PAGEABLE | ALERT_SNAPSHOT };

static atomic_bool has_exit_handler, is_exiting;

static int do_nothing(struct pager *pager, void *unused) {
    (void)pager, (void)unused;
    return GPU_OK;
}

/* Registered after the driver's own handlers, so no call of the mover's runs beside them. */
static void stop_at_exit(void) {
    is_exiting = true;
    EACH_PAGER(pager) {
        if (!state_is_orphan && pager->prefetch.is_awake)
            mover_ask(pager, do_nothing, NULL);
    }
}

void prefetch_wake(struct pager *pager) {
    if (pager->prefetch.is_awake)
        return;
    pager->prefetch.is_awake = true;
    mover_wake(pager);
}

bool prefetch_poll(struct pager *pager) {
    bool has_landed = moves_poll(pager);
    if (has_landed)
        pager->prefetch.next_search = 0;
    return MOVER_UNLOCKED(pager, progress_advance(&pager->progress)) || has_landed;
}

bool prefetch_step(struct pager *pager) {
    struct prefetcher *prefetch = &pager->prefetch;
    uint64_t start = clock_nanoseconds();
    if (start < prefetch->next_search || pager->stopwatch.trials > 0 ||
        !steps_prepare_beside_work(pager))
        return false;
    struct step step = schedule_ahead(&pager->planner, pager->progress.finished);
    uint64_t now = clock_nanoseconds();
    if (steps_take_beside_work(pager, step) == OUTCOME_TAKEN) {
        prefetch->move_time = now;
        return true;
    }
    prefetch->next_search = now + SEARCH_SHARE * LESSER(now - start, LONGEST_REST);
    return false;
}

static void work(struct pager *pager) {
    pager->mover.lets_launches_by = true;
    prefetch_poll(pager);
    stopwatch_collect(&pager->stopwatch, &pager->planner);
    for (int steps = 0; steps < MOST_STEPS && !pager->mover.orders && !pager->touches.posted;
         steps++) {
        /* A launch that waits has its own order. */
        bool may_start = !(pager->alerts & ALERTS_AGAINST_MOVES) && !pager->planner.is_pending;
        if (!(may_start && prefetch_step(pager)) && !moves_map_landed(pager))
            break;
    }
    pager->mover.lets_launches_by = false;
    state_trim_frames(pager);
}

static uint64_t choose_rest(struct pager *pager, uint64_t now) {
    struct prefetcher *prefetch = &pager->prefetch;
    bool has_work = !pager->progress.is_lost && pager->progress.finished < pager->planner.now;
    if (prefetch->last_launch != pager->planner.now) {
        prefetch->last_launch = pager->planner.now;
        prefetch->launch_time = now;
    }
    if (has_work)
        costs_note_busy(&pager->planner.costs, LESSER(now - prefetch->last_tick, DORMANT_AFTER));
    prefetch->last_tick = now;
    if (moves_are_busy(pager) || !list_is_empty(&pager->landed))
        return PREFETCH_TICK;
    uint64_t quiet = now - GREATER(prefetch->launch_time, prefetch->move_time);
    /* A kernel may run for ever. */
    prefetch->is_awake = quiet < (has_work ? SECOND : DORMANT_AFTER);
    return LESSER(GREATER((now - prefetch->move_time) / REST_SHARE, LEAST_REST), LONGEST_REST);
}

uint64_t prefetch_in_background(struct pager *pager) {
    struct prefetcher *prefetch = &pager->prefetch;
    if (!prefetch->is_awake || is_exiting)
        return UINT64_MAX;
    if (!atomic_exchange(&has_exit_handler, true))
        atexit(stop_at_exit);
    uint64_t now = clock_nanoseconds();
    if (now < prefetch->next_tick)
        return prefetch->next_tick - now;
    if (!mover_try_lock(pager))
        return PREFETCH_TICK;
    struct gpu_saved saved;
    uint64_t rest = LONGEST_REST;
    if (state_enter_context(pager, &saved)) {
        work(pager);
        pager->vendor->leave(&saved);
        rest = choose_rest(pager, now = clock_nanoseconds());
    }
    mover_unlock(pager);
    prefetch->next_tick = now + rest;
    return rest;
}
