#include "tests/drivers/cuda/graphs.h"

#include "tests/drivers/cuda/call.h"
#include "tests/drivers/cuda/handles.h"

struct CUuserObject_st {
    CUhostFn destroy;
    void *data;
    unsigned references;
};

static uint64_t last_id;

void node_set_add(struct node_set *set, struct node_set more) {
    CUgraphNode *nodes = driver_calloc((set->count + more.count + 1) * sizeof(CUgraphNode));
    for (size_t i = 0; i < set->count; i++)
        nodes[i] = set->nodes[i];
    free(set->nodes);
    set->nodes = nodes;
    for (size_t i = 0; i < more.count; i++) {
        size_t at = 0;
        while (at < set->count && nodes[at] != more.nodes[i])
            at++;
        if (at == set->count)
            nodes[set->count++] = more.nodes[i];
    }
}

CUgraph graph_new(void) {
    CUgraph graph = handle_new(HANDLE_GRAPH, sizeof *graph, NULL);
    graph->id = ++last_id;
    return graph;
}

void graph_share_object(CUgraph graph, CUgraph from) {
    CUuserObject old = graph->object;
    if ((graph->object = from ? from->object : NULL))
        graph->object->references++;
    if (old && --old->references == 0) {
        old->destroy(old->data);
        handle_drop(old);
    }
}

void graph_drop(CUgraph graph) {
    EACH_NODE(node, graph) {
        if (node->work.type == CU_GRAPH_NODE_TYPE_GRAPH)
            graph_drop(node->work.child);
        free(node->dependencies.nodes);
        handle_drop(node);
    }
    graph_share_object(graph, NULL);
    handle_drop(graph);
}

CUgraphNode graph_append(CUgraph graph, const struct work *work, CUcontext context,
                         struct node_set after) {
    CUgraphNode node = handle_new(HANDLE_NODE, sizeof *node, NULL);
    node->work = *work;
    node->work.context = context;
    node->graph = graph;
    node->id = ++last_id;
    node_set_add(&node->dependencies, after);
    *(graph->first ? &graph->last->next : &graph->first) = node;
    return graph->last = node;
}

CUgraph graph_copy(CUgraph graph, bool keeps_ids) {
    CUgraph copy = graph_new();
    graph_share_object(copy, graph);
    EACH_NODE(node, graph) {
        node->twin = graph_append(copy, &node->work, node->work.context, node->dependencies);
        node->twin->has_special_edge = node->has_special_edge;
        node->twin->is_disabled = node->is_disabled;
        if (keeps_ids)
            node->twin->id = node->id;
        if (node->work.type == CU_GRAPH_NODE_TYPE_GRAPH)
            node->twin->work.child = graph_copy(node->work.child, keeps_ids);
    }
    EACH_NODE(node, copy) {
        for (size_t i = 0; i < node->dependencies.count; i++)
            node->dependencies.nodes[i] = node->dependencies.nodes[i]->twin;
    }
    return copy;
}

CUresult do_cuGraphDestroy(CUgraph graph) {
    REQUIRE(handle_is(HANDLE_GRAPH, graph), INVALID_VALUE);
    graph_drop(graph);
    return CUDA_SUCCESS;
}

CUresult do_cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    REQUIRE(handle_is(HANDLE_GRAPH, graph) && count, INVALID_VALUE);
    size_t found = 0;
    for (CUgraphNode node = graph->first; node && (!nodes || found < *count); node = node->next) {
        if (nodes)
            nodes[found] = node;
        found++;
    }
    for (size_t i = found; nodes && i < *count; i++)
        nodes[i] = NULL;
    return GIVE(count, found);
}

CUresult do_cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                      const CUgraphEdgeData *edges, size_t count) {
    for (size_t i = 0; i < count; i++) {
        REQUIRE(from && to && handle_is(HANDLE_NODE, from[i]) && handle_is(HANDLE_NODE, to[i]) &&
                    from[i]->graph == graph && to[i]->graph == graph && from[i] != to[i],
                INVALID_VALUE);
        node_set_add(&to[i]->dependencies, (struct node_set){(CUgraphNode *)&from[i], 1});
        to[i]->has_special_edge |= edges && edges[i].type;
    }
    return CUDA_SUCCESS;
}

CUresult do_cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *nodes,
                                          CUgraphEdgeData *edges, size_t *count) {
    enum { LOSSY_QUERY = 402 };
    REQUIRE(handle_is(HANDLE_NODE, node) && count && (nodes || !edges), INVALID_VALUE);
    if (nodes && !edges && node->has_special_edge)
        return LOSSY_QUERY;
    for (size_t i = 0; nodes && i < *count; i++) {
        nodes[i] = i < node->dependencies.count ? node->dependencies.nodes[i] : NULL;
        if (edges)
            edges[i] = (CUgraphEdgeData){.type = node->has_special_edge};
    }
    return GIVE(count, smaller(node->dependencies.count, nodes ? *count : SIZE_MAX));
}

CUresult do_cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destroy, unsigned count,
                               unsigned flags) {
    REQUIRE(object && destroy && count && flags == 1, INVALID_VALUE);
    *object = handle_new(HANDLE_USER_OBJECT, sizeof **object, NULL);
    **object = (struct CUuserObject_st){destroy, data, count};
    return CUDA_SUCCESS;
}

CUresult do_cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count,
                                    unsigned flags) {
    enum { MOVE = 1 };
    REQUIRE(handle_is(HANDLE_GRAPH, graph) && handle_is(HANDLE_USER_OBJECT, object), INVALID_VALUE);
    REQUIRE(!graph->object && count == 1, NOT_SUPPORTED);
    graph->object = object;
    object->references += flags != MOVE;
    return CUDA_SUCCESS;
}
