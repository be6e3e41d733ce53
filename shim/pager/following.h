/* Records events around a launch: to learn when it has ended, and how long it took. */
#pragma once

#include "shim/pager/state.h"

/* With the lock: before the planner observes a launch, and after it has admitted one. */
void following_catch_up(struct pager *pager);
void following_admit(struct pager *pager, struct pager_launch *launch, bool is_unseen);

/* Around the program's call, for a launch that has a follower. */
void following_begin(const struct pager_launch *launch);
void following_end(const struct pager_launch *launch, bool has_run);
