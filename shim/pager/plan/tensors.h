/* The tensors that allocators have told of, and with them which chunks are dead. */
#pragma once

#include "shim/pager/plan/planner.h"

void tensors_start(struct planner *planner);

/* `told` is CONTENTS_PLACED or CONTENTS_ALLOCATED. */
void tensors_add(struct planner *planner, struct range range, enum contents told);
/* `launches` counts those that the planner does not see as well. */
void tensors_free(struct planner *planner, uintptr_t address, uint64_t launches);
/* Ends the freed tensors that have had their grace. */
void tensors_expire(struct planner *planner, uint64_t launches, const struct use *next);

/* The array is one live tensor from now on. The second does that to all, also to later ones. */
void tensors_ignore(struct planner *planner, struct array *array);
void tensors_distrust(struct planner *planner);
/* A graph has this pointer, and may use it whatever the allocator does with those bytes. */
void tensors_keep(struct planner *planner, uintptr_t address);
/* The chunk is about to be removed. */
void tensors_forget(struct planner *planner, struct plan_chunk *chunk);

static inline bool tensors_are_told(const struct array *array) {
    return array->contents == CONTENTS_PLACED || array->contents == CONTENTS_ALLOCATED;
}
