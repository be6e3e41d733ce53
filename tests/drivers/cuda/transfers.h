/* Copies and memsets, with the driver's rules for when a call returns. */
#pragma once

#include "tests/drivers/cuda/sim.h"

/* Which sides of a copy must be memory that the driver knows. */
enum { TO_DEVICE = 1, FROM_DEVICE = 2 };

CUresult copy_bytes(uintptr_t to, uintptr_t from, size_t size, unsigned sides, CUstream stream,
                    bool async);
CUresult copy_2d(const CUDA_MEMCPY2D *copy, CUstream stream, bool async);
CUresult copy_3d(const CUDA_MEMCPY3D *copy, CUstream stream, bool async);
CUresult set_elements(CUDA_MEMSET_NODE_PARAMS set, CUstream stream, bool async);
