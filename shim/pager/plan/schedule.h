/* Chooses the next move: for the present launch first, and then for those that are expected. */
#pragma once

#include "shim/pager/plan/planner.h"

#define SCHEDULE_ALL_FINISHED UINT64_MAX

struct step {
    enum {
        STEP_NONE,
        STEP_WAIT, /* for launches to end */
        STEP_MOVE, /* the chunk, to its other side */
    } kind;
    struct plan_chunk *chunk;
};

/* Launches up to the time `finished` have ended. The first serves the present launch, the second
 * later ones, and the third only makes space. */
struct step schedule_wanted(struct planner *planner, uint64_t finished);
struct step schedule_ahead(struct planner *planner, uint64_t finished);
struct step schedule_eviction(struct planner *planner, uint64_t finished);

/* A pause costs more than a move, so a few chunks for later launches come with those that are
 * wanted. `batch_start` is what `bytes_in` was when it began. */
struct step schedule_in_pause(struct planner *planner, uint64_t batch_start);

/* Whether something must go out before `size` more bytes come in. */
bool schedule_must_evict(const struct planner *planner, size_t size);
/* Whether the launches that may reach the chunk have ended. */
bool schedule_is_idle(const struct planner *planner, const struct plan_chunk *chunk,
                      uint64_t finished);

/* In how many launches the chunk's uses cost as much as reading it once. */
uint64_t schedule_rarity(const struct planner *planner, const struct plan_chunk *chunk);

/* Looks at all chunks. The next is due so late that a launch's cost does not grow with their
 * number. */
void schedule_survey(struct planner *planner);
