#include "shim/gpu/cuda/branches.h"

#include <stdlib.h>
#include <string.h>

#include "shim/base/pages.h"

/* For each branch, the last of its nodes that a node is known to follow. */
typedef uint32_t vector_clock[CUDA_MAX_BRANCHES];

static bool is_chain(const struct cuda_graph *graph) {
    for (size_t i = 1; i < graph->count; i++) {
        const struct cuda_ordered_node *order = &graph->nodes[i].order;
        if (order->dependency_count != 1 || order->distances[0] != 1)
            return false;
    }
    return true;
}

/* A dependency's own branch comes first, as that saves an event. */
static size_t choose(const struct cuda_ordered_node *order, const uint8_t *branch,
                     const vector_clock follows, const vector_clock lasts, size_t count) {
    for (size_t i = 0; i < order->dependency_count; i++) {
        size_t candidate = *(branch - order->distances[i]);
        if (follows[candidate] == lasts[candidate])
            return candidate;
    }
    size_t oldest = 0;
    for (size_t candidate = 0; candidate < count; candidate++) {
        if (follows[candidate] == lasts[candidate])
            return candidate;
        oldest = lasts[candidate] < lasts[oldest] ? candidate : oldest;
    }
    return count < CUDA_MAX_BRANCHES ? count : oldest;
}

size_t cuda_assign_branches(const struct cuda_graph *graph, uint8_t *branches) {
    memset(branches, 0, graph->count);
    if (is_chain(graph))
        return 1;
    vector_clock lasts = {0}, *clocks = calloc(graph->count, sizeof *clocks);
    if (!clocks)
        return 0;
    size_t count = 1;
    for (size_t at = 1; at + 1 < graph->count; at++) {
        const struct cuda_ordered_node *order = &graph->nodes[at].order;
        for (size_t i = 0; i < order->dependency_count; i++) {
            const uint32_t *earlier = clocks[at - order->distances[i]];
            for (size_t branch = 0; branch < count; branch++)
                clocks[at][branch] = GREATER(clocks[at][branch], earlier[branch]);
        }
        size_t chosen = choose(order, &branches[at], clocks[at], lasts, count);
        branches[at] = (uint8_t)chosen;
        clocks[at][chosen] = lasts[chosen] = (uint32_t)at;
        count = GREATER(count, chosen + 1);
    }
    free(clocks);
    return count;
}
