/* A program may register memory that the shim has pinned or made managed. The driver would
 * refuse that, so the shim answers in its place. Each call is false when the driver should. */
#pragma once

#include "shim/placements/block.h"

bool registrations_add(uintptr_t address, size_t size, unsigned flags, int *status);
bool registrations_remove(uintptr_t address, int *status);
/* With what the driver said to one that was left to it. Gives that back. */
int registrations_note_added(uintptr_t address, int status);
/* After the driver has ended a registration of the program's own. */
void registrations_note_removed(uintptr_t address);

/* Whether the program believes this address to be registered; the flags are those it gave. */
bool registrations_find(uintptr_t address, unsigned *flags);
bool registrations_overlap(struct range range);

void registrations_forget(const struct block *block);
void registrations_forget_context(const struct gpu_context *context);
