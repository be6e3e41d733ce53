/* Runs one node of a graph as the call that it stands for. */
#pragma once

#include "shim/gpu/cuda/graph.h"
#include "shim/gpu/gpu.h"

/* Why that call, in this context, would not do what the node does; or NULL. Inside the scope. */
const char *eager_objection(struct cuda_node *node, const struct gpu_context *context);

/* Outside the scope, as it takes the hooks' way: the pager sees what it would see of that call. */
int eager_submit(struct cuda_node *node, void *stream);
