#include "shim/pager/chunk.h"

#include <stdlib.h>

#include "shim/base/log.h"
#include "shim/pager/copies.h"
#include "shim/pager/granules.h"
#include "shim/pager/state.h"
#include "shim/pager/trace.h"

/* An entry is the next state plus one, so that 0 forbids the event. */
#define TO(state) ((state) + 1)

/* An event with no row leaves that half of the state alone. */
static const struct {
    unsigned char residency[RESIDENCY_COUNT], cpu[CPU_STATE_COUNT];
} table[EVENT_COUNT] = {
    [EVENT_ADOPT] = {{[CHUNK_PAGEABLE] = TO(CHUNK_PAGEABLE)}, {[CPU_CLOSED] = TO(CPU_OPEN)}},
    [EVENT_PIN] = {{[CHUNK_PAGEABLE] = TO(CHUNK_PINNED)}, {[CPU_OPEN] = TO(CPU_OPEN)}},
    [EVENT_UNPIN] = {.residency = {[CHUNK_PINNED] = TO(CHUNK_PAGEABLE)}},
    [EVENT_GAIN_DEVICE_FRAME] =
        {{[CHUNK_PAGEABLE] = TO(CHUNK_DEVICE_UNMAPPED), [CHUNK_EMPTY] = TO(CHUNK_DEVICE_UNMAPPED)},
         {[CPU_CLOSED] = TO(CPU_CLOSED), [CPU_OPEN] = TO(CPU_CACHED)}},
    [EVENT_GAIN_HOST_FRAME] =
        {{[CHUNK_PAGEABLE] = TO(CHUNK_HOST_UNMAPPED), [CHUNK_EMPTY] = TO(CHUNK_HOST_UNMAPPED)},
         {[CPU_CLOSED] = TO(CPU_CLOSED), [CPU_OPEN] = TO(CPU_CACHED)}},
    [EVENT_LOSE_FRAME] =
        {{[CHUNK_DEVICE_UNMAPPED] = TO(CHUNK_PAGEABLE), [CHUNK_HOST_UNMAPPED] = TO(CHUNK_PAGEABLE)},
         {[CPU_CACHED] = TO(CPU_OPEN)}},
    [EVENT_DROP] = {{[CHUNK_PAGEABLE] = TO(CHUNK_EMPTY),
                     [CHUNK_DEVICE_UNMAPPED] = TO(CHUNK_EMPTY),
                     [CHUNK_HOST_UNMAPPED] = TO(CHUNK_EMPTY)},
                    {[CPU_CLOSED] = TO(CPU_CLOSED)}},
    [EVENT_MAP] =
        {.residency =
             {[CHUNK_DEVICE_UNMAPPED] = TO(CHUNK_DEVICE), [CHUNK_HOST_UNMAPPED] = TO(CHUNK_HOST)}},
    [EVENT_UNMAP] =
        {.residency =
             {[CHUNK_DEVICE] = TO(CHUNK_DEVICE_UNMAPPED), [CHUNK_HOST] = TO(CHUNK_HOST_UNMAPPED)}},
    [EVENT_START_MOVE] = {.residency = {[CHUNK_DEVICE_UNMAPPED] = TO(CHUNK_EVICTING),
                                        [CHUNK_HOST_UNMAPPED] = TO(CHUNK_FETCHING)}},
    [EVENT_END_MOVE] = {.residency = {[CHUNK_EVICTING] = TO(CHUNK_HOST_UNMAPPED),
                                      [CHUNK_FETCHING] = TO(CHUNK_DEVICE_UNMAPPED)}},
    [EVENT_CANCEL_MOVE] = {.residency = {[CHUNK_EVICTING] = TO(CHUNK_DEVICE_UNMAPPED),
                                         [CHUNK_FETCHING] = TO(CHUNK_HOST_UNMAPPED)}},
    /* A closed chunk that is in place becomes CPU_OPEN instead. */
    [EVENT_TOUCH] = {.cpu = {TO(CPU_CACHED), TO(CPU_OPEN), TO(CPU_CACHED), TO(CPU_SNAPSHOT)}},
    [EVENT_UNORDERED_TOUCH] = {.cpu = {TO(CPU_SNAPSHOT), TO(CPU_OPEN), 0, TO(CPU_SNAPSHOT)}},
    [EVENT_CLOSE] = {.cpu = {TO(CPU_CLOSED), TO(CPU_CLOSED), TO(CPU_CLOSED), TO(CPU_CLOSED)}},
};

/* To go on could change a result. */
static void insist(bool holds, const char *what, const struct chunk *chunk,
                   enum chunk_event event) {
    if (holds)
        return;
    log_warn("a fault in mmshim's pager: %s does not hold (event %d, residency %d, CPU state %d)",
             what, event, chunk->residency, chunk->cpu);
    abort();
}

#define INSIST(condition) insist(condition, #condition, chunk, event)

/* -1 if the row forbids it. */
static int look_up(const unsigned char *row, size_t length, int state) {
    for (size_t i = 0; i < length; i++) {
        if (row[i])
            return row[state] - 1;
    }
    return state;
}

static bool is_bound_for_device(const struct chunk *chunk) {
    return chunk->residency == CHUNK_DEVICE || chunk->residency == CHUNK_DEVICE_UNMAPPED ||
           chunk->residency == CHUNK_FETCHING;
}

static void check_invariants(const struct chunk *chunk, enum chunk_event event) {
    bool has_mirror = chunk->cpu == CPU_CACHED || chunk->cpu == CPU_SNAPSHOT;
    INSIST((chunk_is_in_place(chunk) || chunk->residency == CHUNK_EMPTY) == !chunk->frame);
    INSIST(!chunk->copy || (is_bound_for_device(chunk) && !chunk->move));
    INSIST(chunk_is_moving(chunk) == (chunk->move != NULL));
    INSIST(!chunk->frame ||
           chunk->frame->on_device == (is_bound_for_device(chunk) != chunk_is_moving(chunk)));
    INSIST((chunk->residency == CHUNK_PINNED) == (chunk->pinned_in != NULL));
    INSIST(chunk_is_in_place(chunk) ? !has_mirror : chunk->cpu != CPU_OPEN);
    INSIST(chunk->block->is_touchable || chunk->cpu == CPU_CLOSED);
    INSIST(!chunk->twin || chunk->cpu == CPU_SNAPSHOT);
    INSIST(!chunk->ahead.size || chunk->cpu == CPU_CACHED);
    INSIST(!chunk->block->is_frozen || chunk_is_in_place(chunk));
}

static void update_planner(struct chunk *chunk, enum chunk_event event) {
    struct pager *pager = chunk->block->pager;
    struct plan_chunk *plan = &chunk->plan;
    struct whereabouts where = {is_bound_for_device(chunk), chunk_is_moving(chunk),
                                chunk_is_unmapped(chunk), chunk->residency == CHUNK_EMPTY,
                                chunk_is_in_place(chunk)};
    if (event == EVENT_ENLIST)
        planner_add(&pager->planner, plan, where);
    else if (event == EVENT_DELIST)
        planner_remove(&pager->planner, plan);
    else if (plan->side.list)
        planner_set_whereabouts(&pager->planner, plan, where);
    if (event == EVENT_ENLIST || event == EVENT_DELIST)
        trace_chunk(pager, plan, event == EVENT_ENLIST);
}

static void update_residency(struct chunk *chunk, enum chunk_event event) {
    struct paged *block = chunk->block;
    struct pager *pager = block->pager;
    if (!is_bound_for_device(chunk) || event == EVENT_DELIST)
        copies_forget(chunk);
    update_planner(chunk, event);
    bool is_enlisted = chunk->plan.side.list != NULL;
    list_remove(&chunk->landed);
    list_set_member(&pager->in_place, &chunk->placed, is_enlisted && chunk_is_in_place(chunk));
    list_set_member(&pager->pageable, &chunk->unpinned, chunk->residency == CHUNK_PAGEABLE);
    if (!block->is_touchable || !block->range.base)
        return;
    granules_flag(chunk_range(chunk), GRANULE_IN_PLACE, chunk_is_in_place(chunk));
    granules_watch(chunk_range(chunk), !is_enlisted || chunk->residency == CHUNK_PAGEABLE);
}

void chunk_apply(struct chunk *chunk, enum chunk_event event) {
    int residency = look_up(table[event].residency, RESIDENCY_COUNT, (int)chunk->residency);
    int cpu = look_up(table[event].cpu, CPU_STATE_COUNT, (int)chunk->cpu);
    INSIST(residency >= 0 && cpu >= 0);
    bool is_touch = event == EVENT_TOUCH || event == EVENT_UNORDERED_TOUCH;
    chunk->cpu = is_touch && chunk_is_in_place(chunk) ? CPU_OPEN : (enum cpu_state)cpu;
    if (!is_touch && event != EVENT_CLOSE) {
        chunk->residency = (enum residency)residency;
        update_residency(chunk, event);
    }
    list_set_member(&chunk->block->pager->open, &chunk->open,
                    chunk->cpu != CPU_CLOSED && chunk->block->is_enlisted);
    check_invariants(chunk, event);
}
