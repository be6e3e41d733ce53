/* A copy of a graph, which outlives the program's and follows its executable's updates. Callers are
 * inside the shim's scope. */
#pragma once

#include "shim/gpu/cuda/kernel_copy.h"
#include "shim/gpu/cuda/node_order.h"

struct cuda_node {
    struct cuda_ordered_node order; /* the handle is the one that updates name, if there is one */
    int type;
    bool is_disabled;
    bool is_checked;        /* the replay's; any change clears it */
    bool hides_pointers;    /* it could not be read in full */
    const char *uncuttable; /* why it cannot run outside its graph, to follow "because of" */
    union {
        struct cuda_kernel_copy kernel;
        struct cuda_copy_3d copy;
        struct cuda_memset_node set;
        struct cuda_host_node host;
        void *event;
        size_t length; /* of a graph, with both its ends */
    };
};

/* Every node comes after its dependencies. A graph, and each child in it, starts with a node of
 * type CUDA_NODE_GRAPH that all its nodes follow, and ends with an empty one that follows them all.
 */
struct cuda_graph {
    struct cuda_node *nodes;
    size_t count, capacity;
    unsigned shape;                 /* changes when the edges do */
    struct cuda_node_place *places; /* made at the first search */
};

enum cuda_graph_detail { CUDA_GRAPH_POINTERS, CUDA_GRAPH_ALL, CUDA_GRAPH_ALL_WITH_PRIORITIES };

/* NULL if the driver will not list the nodes, or there is no memory. */
struct cuda_graph *cuda_graph_read(void *handle, enum cuda_graph_detail detail);
void cuda_graph_free(struct cuda_graph *graph);

/* With NULL, the first node. */
struct cuda_node *cuda_graph_find(struct cuda_graph *graph, void *handle);
/* For any type but a graph. */
void cuda_node_set(struct cuda_node *node, const struct cuda_any_node *parameters);
/* Makes a node that is in no graph. False for NULL, and for all but a copy or a memset. */
bool cuda_transfer_node(struct cuda_node *node, const struct cuda_any_node *parameters);
/* Whether `newer` has the types and edges of the graph that starts at `start`, place by place. */
bool cuda_graph_is_alike(const struct cuda_node *start, const struct cuda_graph *newer);
/* Gives the graph that starts at `start` the nodes of `newer`, which is then only fit to be freed.
 * False if there is no telling what the driver has made of the same update. */
bool cuda_graph_replace(struct cuda_graph *graph, struct cuda_node *start,
                        struct cuda_graph *newer);
