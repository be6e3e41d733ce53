/* The nodes of one graph, in an order in which they can run. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct cuda_ordered_node {
    void *handle;
    size_t dependency_count;
    size_t *distances; /* how far back each dependency is. It is the caller's to keep or free */
};

/* The order of their creation, except that a node comes after its dependencies. The caller frees
 * `nodes`. False if the driver will not say, or for a cycle. */
bool cuda_order_nodes(void *graph, bool with_edges, struct cuda_ordered_node **nodes,
                      size_t *count);

/* A table from nodes' handles to their places. */
struct cuda_node_place {
    void *handle;
    size_t place;
};

void cuda_sort_places(struct cuda_node_place *places, size_t count);
bool cuda_find_place(const struct cuda_node_place *places, size_t count, void *handle,
                     size_t *place);
