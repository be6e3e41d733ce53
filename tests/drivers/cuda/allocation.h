/* Device, managed and pinned allocations, and arrays. */
#pragma once

#include "tests/drivers/cuda/sim.h"

/* Unmaps all the memory that ends with this context. */
void allocations_close(CUcontext context);
