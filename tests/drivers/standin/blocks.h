/* Pinned blocks that pass for managed ones. */
#pragma once

#include "tests/drivers/standin/driver.h"

CUresult blocks_allocate(CUdeviceptr *address, size_t size, unsigned flags);
/* Hands any other address to the driver's own cuMemFree. */
CUresult blocks_free(CUdeviceptr address);
/* Each checks that the range lies in one block, and counts it. */
CUresult blocks_prefetch(CUdeviceptr address, size_t size);
CUresult blocks_advise(CUdeviceptr address, size_t size);
