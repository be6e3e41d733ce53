/* What the planner is told, as `log = debug` lines that tests/bench/replay.c reads. */
#pragma once

#include "shim/pager/state.h"

void trace_budget(const struct pager *pager);
void trace_chunk(const struct pager *pager, const struct plan_chunk *chunk, bool is_added);
void trace_use(const struct pager *pager, const struct use *use);
void trace_tensor(const struct pager *pager, const char *event, uintptr_t address, size_t size);
void trace_run(const struct run *run);
