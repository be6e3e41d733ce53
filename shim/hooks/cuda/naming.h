/* Finds the addresses in CUDA's descriptions of work. */
#pragma once

#include "shim/gpu/cuda/types.h"
#include "shim/routing/work.h"

void name_kernel(struct work *work, void *function, void **parameters, void **extra);
void name_copy(struct work *work, uintptr_t to, uintptr_t from, size_t size);
void name_copy_2d(struct work *work, const struct cuda_copy_2d *copy);
void name_copy_3d(struct work *work, const struct cuda_copy_3d *copy);
