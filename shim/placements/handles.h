/* Routed memory that the program maps itself, through CUDA's virtual memory calls. A pinned handle
 * is the driver's own, for host memory. A paged one is the shim's, and the driver never sees it.
 * Each mapping is a block in the registry; the handle is what is counted. */
#pragma once

#include "shim/gpu/cuda/types.h"
#include "shim/placements/block.h"

/* The results are those of backing_acquire. */
enum reason handles_create(const struct block *model, const char *library,
                           const struct cuda_allocation *properties, cuda_handle *handle,
                           int *status);

/* Copies of what a routed handle was made from. False for any other handle. */
bool handles_describe(cuda_handle handle, struct block *model, struct cuda_allocation *properties);

/* Each stands for the driver's call of that name, and makes it for memory that is not routed. */
int handles_release(cuda_handle handle);
int handles_map(cuda_address address, size_t size, size_t offset, cuda_handle handle,
                uint64_t flags);
int handles_unmap(cuda_address address, size_t size);
int handles_retain(cuda_handle *handle, void *address);
