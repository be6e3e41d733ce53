#include "shim/gpu/cuda/graph.h"

#include <stdlib.h>
#include <string.h>

#include "shim/gpu/cuda/driver.h"
#include "shim/gpu/gpu.h"

enum { MAX_NESTING = 32 };

static void give_up(struct cuda_node *node, const char *why) {
    node->uncuttable = why;
    node->hides_pointers = true;
}

static void set_kernel(struct cuda_node *node, const struct cuda_kernel_node *kernel) {
    if (!kernel || !cuda_kernel_copy_set(&node->kernel, kernel))
        give_up(node, "a kernel whose arguments cannot be read");
}

static void read_kernel(struct cuda_node *node, enum cuda_graph_detail detail) {
    struct cuda_kernel_node kernel = {0};
    void *handle = node->order.handle;
    bool is_read = cuda.cuGraphKernelNodeGetParams_v2 &&
                   cuda.cuGraphKernelNodeGetParams_v2(handle, &kernel) == GPU_OK;
    set_kernel(node, is_read ? &kernel : NULL);
    if (node->uncuttable || detail == CUDA_GRAPH_POINTERS)
        return;
    if (!(node->kernel.context = kernel.context))
        cuda.cuCtxGetCurrent(&node->kernel.context);
    if (cuda_node_is_device_updatable(handle))
        give_up(node, "a node that the device can update");
    else if (!cuda_kernel_copy_attributes(&node->kernel, handle,
                                          detail == CUDA_GRAPH_ALL_WITH_PRIORITIES))
        node->uncuttable = "a kernel whose attributes cannot be read";
}

static int read_parameters(struct cuda_node *node, enum cuda_graph_detail detail) {
    void *handle = node->order.handle;
    switch (node->type) {
    case CUDA_NODE_KERNEL:
        read_kernel(node, detail);
        return GPU_OK;
    case CUDA_NODE_MEMCPY:
        return cuda.cuGraphMemcpyNodeGetParams(handle, &node->copy);
    case CUDA_NODE_MEMSET:
        return cuda.cuGraphMemsetNodeGetParams(handle, &node->set);
    case CUDA_NODE_HOST:
        return cuda.cuGraphHostNodeGetParams(handle, &node->host);
    case CUDA_NODE_EMPTY:
        return GPU_OK;
    case CUDA_NODE_WAIT_EVENT:
        return cuda.cuGraphEventWaitNodeGetEvent(handle, &node->event);
    case CUDA_NODE_RECORD_EVENT:
        return cuda.cuGraphEventRecordNodeGetEvent(handle, &node->event);
    case CUDA_NODE_SIGNAL_SEMAPHORE:
    case CUDA_NODE_WAIT_SEMAPHORE:
        node->uncuttable = "an external semaphore";
        return GPU_OK;
    case CUDA_NODE_ALLOCATE:
    case CUDA_NODE_FREE:
        node->uncuttable = "a node that allocates or frees memory";
        return GPU_OK;
    case CUDA_NODE_MEMORY_OPERATIONS:
        give_up(node, "a node that waits for or writes a value");
        return GPU_OK;
    case CUDA_NODE_CONDITIONAL:
        give_up(node, "a conditional node");
        return GPU_OK;
    default:
        return GPU_NOT_SUPPORTED;
    }
}

/* Takes `order`'s distances over, also when it fails. */
static struct cuda_node *append(struct cuda_graph *graph, struct cuda_ordered_node order,
                                int type) {
    if (graph->count == graph->capacity) {
        size_t capacity = 2 * graph->capacity + 4;
        struct cuda_node *nodes = realloc(graph->nodes, capacity * sizeof *nodes);
        if (!nodes) {
            free(order.distances);
            return NULL;
        }
        graph->nodes = nodes;
        graph->capacity = capacity;
    }
    struct cuda_node *node = memset(&graph->nodes[graph->count++], 0, sizeof *node);
    node->order = order;
    node->type = type;
    return node;
}

/* The distances in a graph change as its children are spread out in it. */
struct member {
    size_t last; /* its place, or that of a child's end */
    bool has_dependents;
};

static bool link_member(struct cuda_ordered_node *order, struct member *member, size_t place,
                        size_t start) {
    for (size_t i = 0; i < order->dependency_count; i++) {
        struct member *dependency = member - order->distances[i];
        dependency->has_dependents = true;
        order->distances[i] = place - dependency->last;
    }
    if (order->dependency_count > 0)
        return true;
    if (!(order->distances = malloc(sizeof *order->distances)))
        return false;
    order->distances[order->dependency_count++] = place - start;
    return true;
}

static bool append_end(struct cuda_graph *graph, size_t start, const struct member *members,
                       size_t count) {
    size_t sinks = 0;
    for (size_t i = 0; i < count; i++)
        sinks += !members[i].has_dependents;
    struct cuda_ordered_node end = {.distances = malloc((sinks + 1) * sizeof *end.distances)};
    if (!end.distances)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!members[i].has_dependents)
            end.distances[end.dependency_count++] = graph->count - members[i].last;
    }
    if (count == 0)
        end.distances[end.dependency_count++] = 1;
    graph->nodes[start].length = graph->count + 1 - start;
    return append(graph, end, CUDA_NODE_EMPTY);
}

static bool append_members(struct cuda_graph *graph, void *handle, enum cuda_graph_detail detail,
                           int depth);

static bool append_member(struct cuda_graph *graph, struct cuda_ordered_node order,
                          enum cuda_graph_detail detail, int depth) {
    int type;
    void *child;
    if (cuda.cuGraphNodeGetType(order.handle, &type) != GPU_OK)
        type = -1;
    struct cuda_node *node = append(graph, order, type);
    if (node && type == CUDA_NODE_GRAPH)
        return depth < MAX_NESTING &&
               cuda.cuGraphChildGraphNodeGetGraph(order.handle, &child) == GPU_OK &&
               append_members(graph, child, detail, depth + 1);
    if (node && read_parameters(node, detail) != GPU_OK)
        give_up(node, "a node that cannot be read");
    return node;
}

/* The last node so far is the graph's start. */
static bool append_members(struct cuda_graph *graph, void *handle, enum cuda_graph_detail detail,
                           int depth) {
    struct cuda_ordered_node *orders;
    size_t count, start = graph->count - 1;
    if (!cuda_order_nodes(handle, detail != CUDA_GRAPH_POINTERS, &orders, &count))
        return false;
    struct member *members = calloc(count + 1, sizeof *members);
    bool is_read = members;
    for (size_t i = 0; i < count; i++) {
        if (is_read && link_member(&orders[i], &members[i], graph->count, start)) {
            is_read = append_member(graph, orders[i], detail, depth);
            members[i].last = graph->count - 1;
        } else {
            is_read = false;
            free(orders[i].distances);
        }
    }
    is_read = is_read && append_end(graph, start, members, count);
    free(members);
    free(orders);
    return is_read;
}

struct cuda_graph *cuda_graph_read(void *handle, enum cuda_graph_detail detail) {
    struct cuda_graph *graph = calloc(1, sizeof *graph);
    /* Both CUDA 12.3's edges and 12.4's layouts of arguments are needed. */
    bool is_too_old = !cuda.cuFuncGetParamInfo || !cuda.cuGraphNodeGetDependencies_v2;
    if (!graph || !append(graph, (struct cuda_ordered_node){0}, CUDA_NODE_GRAPH) ||
        !append_members(graph, handle, is_too_old ? CUDA_GRAPH_POINTERS : detail, 0)) {
        cuda_graph_free(graph);
        return NULL;
    }
    if (is_too_old)
        graph->nodes->uncuttable = "a driver that is older than CUDA 12.4";
    return graph;
}

void cuda_graph_free(struct cuda_graph *graph) {
    if (!graph)
        return;
    for (size_t i = 0; i < graph->count; i++) {
        free(graph->nodes[i].order.distances);
        if (graph->nodes[i].type == CUDA_NODE_KERNEL)
            cuda_kernel_copy_free(&graph->nodes[i].kernel);
    }
    free(graph->nodes);
    free(graph->places);
    free(graph);
}

struct cuda_node *cuda_graph_find(struct cuda_graph *graph, void *handle) {
    size_t place;
    if (!handle)
        return graph->nodes;
    if (!graph->places && (graph->places = malloc(graph->count * sizeof *graph->places))) {
        for (size_t i = 0; i < graph->count; i++)
            graph->places[i] = (struct cuda_node_place){graph->nodes[i].order.handle, i};
        cuda_sort_places(graph->places, graph->count);
    }
    return graph->places && cuda_find_place(graph->places, graph->count, handle, &place)
               ? &graph->nodes[place]
               : NULL;
}

void cuda_node_set(struct cuda_node *node, const struct cuda_any_node *parameters) {
    node->is_checked = false;
    if (node->type == CUDA_NODE_KERNEL)
        set_kernel(node, &parameters->kernel);
    else if (node->type == CUDA_NODE_MEMCPY)
        node->copy = parameters->copy.shape;
    else if (node->type == CUDA_NODE_MEMSET)
        node->set = parameters->set;
    else if (node->type == CUDA_NODE_HOST)
        node->host = parameters->host;
    else if (node->type == CUDA_NODE_WAIT_EVENT || node->type == CUDA_NODE_RECORD_EVENT)
        node->event = parameters->event;
}

bool cuda_transfer_node(struct cuda_node *node, const struct cuda_any_node *parameters) {
    if (!parameters ||
        (parameters->type != CUDA_NODE_MEMCPY && parameters->type != CUDA_NODE_MEMSET))
        return false;
    *node = (struct cuda_node){.type = parameters->type};
    cuda_node_set(node, parameters);
    return true;
}

static bool are_linked_alike(const struct cuda_node *a, const struct cuda_node *b) {
    return a->type == b->type && a->order.dependency_count == b->order.dependency_count &&
           !memcmp(a->order.distances, b->order.distances,
                   a->order.dependency_count * sizeof *a->order.distances);
}

bool cuda_graph_is_alike(const struct cuda_node *start, const struct cuda_graph *newer) {
    bool is_alike = start->type == CUDA_NODE_GRAPH && start->length == newer->count;
    for (size_t i = 1; is_alike && i < newer->count; i++)
        is_alike = are_linked_alike(&start[i], &newer->nodes[i]);
    return is_alike;
}

/* A node keeps its first handle, and stays disabled. The driver pairs nodes by the order of sinks
 * and edges, which is by their places only if the two graphs were built alike. */
bool cuda_graph_replace(struct cuda_graph *graph, struct cuda_node *start,
                        struct cuda_graph *newer) {
    if (start->type != CUDA_NODE_GRAPH || start->length != newer->count)
        return false;
    bool is_alike = cuda_graph_is_alike(start, newer), has_disabled = false;
    for (size_t i = 1; i < newer->count; i++)
        has_disabled |= start[i].is_disabled;
    if (!is_alike && has_disabled)
        return false;
    for (size_t i = 1; i < newer->count; i++) {
        struct cuda_node old = start[i];
        start[i] = newer->nodes[i];
        start[i].order.handle = is_alike ? old.order.handle : NULL;
        start[i].is_disabled = old.is_disabled;
        newer->nodes[i] = old;
    }
    if (!is_alike) {
        graph->shape++;
        free(graph->places);
        graph->places = NULL;
    }
    return true;
}
