/* Carries out the planner's choices. The pager's home is entered for every call. */
#pragma once

#include "shim/placements/pager/state.h"

/* Brings in what the present work wants, and under `overlap` what later work will. */
void pump_for_work(struct pager *pager);

/* Sends chunks out until the rest are within the planner's budget. False if none could go. */
bool pump_down(struct pager *pager);
