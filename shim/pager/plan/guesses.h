/* Guesses where a tensor ends in an arena, whose allocator tells nothing. It ends where the next
 * begins, and launches name where they begin. But temporaries share bytes, so the size that a
 * kernel's argument has most often, and the size of a copy, correct that. */
#pragma once

#include "shim/pager/plan/array.h"

enum { GUESSES_ARGUMENTS = 4096 };

struct guesses {
    /* A majority vote on the size of each kernel's each pointer. */
    struct vote {
        uint32_t tag, lead;
        size_t size;
    } votes[GUESSES_ARGUMENTS];
};

struct planner;

void guesses_note_start(const struct planner *planner, struct plan_chunk *chunk, uintptr_t address);
void guesses_note_copy(struct planner *planner, struct plan_chunk *chunk, struct range range);

/* `argument` is the same for the same pointer of the same kernel. `rest` lies in the arena.
 * 0 for its last tensor, of which nothing is known. */
size_t guesses_size(struct planner *planner, const struct plan_chunk *chunk, struct range rest,
                    uint64_t argument);
