/* Carries out the planner's choices. */
#pragma once

#include "shim/placements/pager/state.h"

/* Whether the present work can go ahead with no call to the driver, as most can. */
bool pump_is_needless(const struct pager *pager);

/* Brings in what the present work wants, and under `overlap` what later work will. The pager's home
 * is entered for this and the next. */
void pump_for_work(struct pager *pager);

/* Sends chunks out until the rest are within the planner's budget. False if none could go. */
bool pump_down(struct pager *pager);
