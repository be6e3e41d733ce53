/* Keeps paged memory still for those who reach it without passing the gate. */
#pragma once

#include "shim/gpu/gpu.h"

/* Whether the device has paged memory in this range. After the second, that never moves. */
bool pager_holds(int device, uintptr_t address, size_t size);
bool pager_fix(int device, uintptr_t address, size_t size);

/* Runs `call` while all paged memory is mapped and none moves. */
int pager_hold_still(int (*call)(void *), void *argument);
/* The same for one paged block of the device. */
int pager_hold_block_still(int device, uintptr_t address, int (*call)(void *), void *argument);

/* Lets `peer` reach the paged memory of `device`, which then no longer moves. */
void pager_share(int device, int peer);
