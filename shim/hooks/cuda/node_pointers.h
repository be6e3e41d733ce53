/* What the shim does with the pointers that a graph's nodes hold. Inside the scope. */
#pragma once

#include "shim/gpu/cuda/graph.h"
#include "shim/routing/operation.h"

/* Stands for the arguments of a graph that runs whole. */
struct graph_forecast {
    bool is_unreadable;
    size_t count;
    uintptr_t addresses[OPERATION_MAX_POINTERS];
};

/* Also outside the scope. The kernel is judged as it was when it was captured, and not by who
 * launches its graph. */
void node_add_arguments(struct operation *operation, const struct cuda_kernel_copy *kernel);

/* Each of these takes NULL for a graph that could not be read. */
void nodes_forecast(const struct cuda_graph *graph, struct graph_forecast *forecast);
/* Before the driver gets the graph: memory may have gone in place since its node was made. */
void nodes_freeze(const struct cuda_graph *graph);
/* A kernel that was never captured is judged by who makes its graph. */
void nodes_introduce_kernels(const struct cuda_graph *graph);
/* A graph goes on using memory that the program's allocator has freed. */
void nodes_keep_blocks(const struct cuda_graph *graph);
void node_keep_blocks(const struct cuda_node *node);
