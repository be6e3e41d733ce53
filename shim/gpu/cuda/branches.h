/* Which stream each node of a graph runs on. Two nodes share one only if the graph orders them, as
 * kernels on parallel branches may wait for each other. */
#pragma once

#include "shim/gpu/cuda/graph.h"

/* No GPU runs more kernels at once, so no program can need more. Further branches share streams. */
enum { CUDA_MAX_BRANCHES = 128 };

/* Fills in a number for each node, which is 0 for the first and the last, and for all of a chain.
 * Gives how many numbers it has used, or 0 when there is no memory. */
size_t cuda_assign_branches(const struct cuda_graph *graph, uint8_t *branches);
