/* Finds the chunks that a launch's pointers stand for. */
#pragma once

#include "shim/pager/plan/planner.h"

/* Fills the planner's lists of what the launch references and reaches, and gives its signature. */
uint64_t extents_read(struct planner *planner, const struct use *use);
