#include "shim/gpu/cuda/node_order.h"

#include <stdlib.h>

#include "shim/gpu/cuda/driver.h"
#include "shim/gpu/gpu.h"

struct vertex {
    struct cuda_ordered_node node; /* until it is placed, `distances` holds indices of vertices */
    enum { UNSEEN, OPEN, PLACED } state;
    size_t place, next_dependency;
    struct vertex *dependent; /* whose turn it is once this one is placed */
};

static int compare_handles(const void *a, const void *b) {
    uintptr_t left = (uintptr_t)((const struct cuda_node_place *)a)->handle;
    uintptr_t right = (uintptr_t)((const struct cuda_node_place *)b)->handle;
    return (left > right) - (left < right);
}

void cuda_sort_places(struct cuda_node_place *places, size_t count) {
    qsort(places, count, sizeof *places, compare_handles);
}

bool cuda_find_place(const struct cuda_node_place *places, size_t count, void *handle,
                     size_t *place) {
    const struct cuda_node_place *found = bsearch(&(struct cuda_node_place){.handle = handle},
                                                  places, count, sizeof *places, compare_handles);
    if (found)
        *place = found->place;
    return found;
}

/* The driver insists on giving each edge's kind, though every kind becomes a full dependency. */
static bool read_dependencies(struct cuda_ordered_node *node, const struct cuda_node_place *places,
                              size_t place_count) {
    size_t count = 0;
    if (cuda.cuGraphNodeGetDependencies_v2(node->handle, NULL, NULL, &count) != GPU_OK)
        return false;
    if (count == 0)
        return true;
    void **handles = malloc(count * (sizeof *handles + sizeof(struct cuda_edge)));
    node->distances = calloc(count, sizeof *node->distances);
    bool is_read = handles && node->distances &&
                   cuda.cuGraphNodeGetDependencies_v2(node->handle, handles, handles + count,
                                                      &count) == GPU_OK;
    for (size_t i = 0; is_read && i < count; i++)
        is_read = cuda_find_place(places, place_count, handles[i], &node->distances[i]);
    node->dependency_count = count;
    free(handles);
    return is_read;
}

static bool read_edges(struct vertex *vertices, size_t count) {
    struct cuda_node_place *places = calloc(count + 1, sizeof *places);
    if (!places)
        return false;
    for (size_t i = 0; i < count; i++)
        places[i] = (struct cuda_node_place){vertices[i].node.handle, i};
    cuda_sort_places(places, count);
    bool is_read = true;
    for (size_t i = 0; is_read && i < count; i++)
        is_read = read_dependencies(&vertices[i].node, places, count);
    free(places);
    return is_read;
}

/* Depth first, with no recursion: a chain can be as long as the graph. */
static bool sort(struct vertex *vertices, size_t count, struct cuda_ordered_node *nodes) {
    for (size_t first = 0, placed = 0; first < count; first++) {
        for (struct vertex *at = &vertices[first]; at && at->state != PLACED;) {
            size_t *distances = at->node.distances;
            at->state = OPEN;
            if (at->next_dependency == at->node.dependency_count) {
                for (size_t i = 0; i < at->node.dependency_count; i++)
                    distances[i] = placed - vertices[distances[i]].place;
                at->state = PLACED;
                nodes[at->place = placed++] = at->node;
                at = at->dependent;
                continue;
            }
            struct vertex *dependency = &vertices[distances[at->next_dependency++]];
            if (dependency->state == OPEN)
                return false;
            if (dependency->state == UNSEEN) {
                dependency->dependent = at;
                at = dependency;
            }
        }
    }
    return true;
}

bool cuda_order_nodes(void *graph, bool with_edges, struct cuda_ordered_node **nodes,
                      size_t *count) {
    *nodes = NULL;
    *count = 0;
    if (cuda.cuGraphGetNodes(graph, NULL, count) != GPU_OK)
        return false;
    if (*count == 0)
        return true;
    void **handles = malloc(*count * sizeof *handles);
    struct vertex *vertices = calloc(*count, sizeof *vertices);
    *nodes = malloc(*count * sizeof **nodes);
    bool is_read =
        handles && vertices && *nodes && cuda.cuGraphGetNodes(graph, handles, count) == GPU_OK;
    for (size_t i = 0; is_read && i < *count; i++)
        vertices[i].node.handle = handles[i];
    is_read =
        is_read && (!with_edges || read_edges(vertices, *count)) && sort(vertices, *count, *nodes);
    for (size_t i = 0; !is_read && vertices && i < *count; i++)
        free(vertices[i].node.distances);
    if (!is_read)
        free(*nodes);
    free(vertices);
    free(handles);
    return is_read;
}
