/* Carries out one of the planner's steps. The mover has the lock, and is in the pager's context. */
#pragma once

#include "shim/pager/plan/schedule.h"
#include "shim/pager/state.h"

enum outcome { OUTCOME_TAKEN, OUTCOME_WAITS_FOR_COPY, OUTCOME_WAITS_FOR_WORK, OUTCOME_IMPOSSIBLE };

/* Before the planner is asked. The second is false if nothing may move beside work just now. */
void steps_prepare_in_pause(struct pager *pager);
bool steps_prepare_beside_work(struct pager *pager);

enum outcome steps_take_in_pause(struct pager *pager, struct step step);
enum outcome steps_take_beside_work(struct pager *pager, struct step step);
