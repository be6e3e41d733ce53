/* Paged memory at an address of the shim's choosing, as cuMemAlloc would give it. */
#pragma once

#include "shim/placements/block.h"

/* Fills in the block's memory. The results are those of pager_create. */
enum reason plain_acquire(struct block *block, int *status);
void plain_release(const struct block *block);
