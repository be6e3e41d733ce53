/* Executable graphs: their launches and updates. */
#include "tests/drivers/cuda/call.h"
#include "tests/drivers/cuda/contexts.h"
#include "tests/drivers/cuda/handles.h"
#include "tests/drivers/cuda/nodes.h"

struct CUgraphExec_st {
    CUgraph graph;
    struct mark last_launch;
};

/* The next node that has no `end` yet, though all its dependencies have. */
static CUgraphNode next_ready(CUgraphNode first) {
    for (CUgraphNode node = first; node; node = node->next) {
        bool is_ready = !node->end.stream;
        for (size_t i = 0; i < node->dependencies.count; i++)
            is_ready &= node->dependencies.nodes[i]->end.stream != NULL;
        if (is_ready)
            return node;
    }
    return NULL;
}

/* Calls `visit`, which sets `end`, for each node after its dependencies. False for a cycle. */
static bool walk(CUgraph graph, void (*visit)(CUgraphNode node, void *argument), void *argument) {
    EACH_NODE(node, graph) {
        node->end.stream = NULL;
    }
    for (CUgraphNode first = graph->first; first;) {
        CUgraphNode node = next_ready(first);
        if (!node)
            return false;
        visit(node, argument);
        while (first && first->end.stream)
            first = first->next;
    }
    return true;
}

static void pass_by(CUgraphNode node, void *unused) {
    static struct CUstream_st nowhere;
    (void)unused;
    node->end.stream = &nowhere;
}

static bool has_stale_node(CUgraph graph) {
    EACH_NODE(node, graph) {
        if (node->work.type == CU_GRAPH_NODE_TYPE_GRAPH ? has_stale_node(node->work.child)
                                                        : transfer_is_stale(&node->work))
            return true;
    }
    return false;
}

CUresult do_cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph,
                                        unsigned long long flags) {
    REQUIRE(exec && handle_is(HANDLE_GRAPH, graph) && flags <= 15 && walk(graph, pass_by, NULL),
            INVALID_VALUE);
    REQUIRE(!has_stale_node(graph), INVALID_VALUE);
    free(driver_scratch());
    *exec = handle_new(HANDLE_GRAPH_EXEC, sizeof **exec, NULL);
    (*exec)->graph = graph_copy(graph, true);
    return CUDA_SUCCESS;
}

CUresult do_cuGraphInstantiate(CUgraphExec *exec, CUgraph graph, CUgraphNode *bad_node,
                               char *messages, size_t size) {
    if (bad_node)
        *bad_node = NULL;
    if (messages && size)
        *messages = '\0';
    return do_cuGraphInstantiateWithFlags(exec, graph, 0);
}

CUresult do_cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph,
                                         CUDA_GRAPH_INSTANTIATE_PARAMS *options) {
    REQUIRE(options, INVALID_VALUE);
    CUresult status = do_cuGraphInstantiateWithFlags(exec, graph, options->flags);
    options->hErrNode_out = NULL;
    options->result_out = status != CUDA_SUCCESS;
    return status;
}

/* Its object lasts until its launches have ended. */
static void release_object(CUgraphExec exec, CUgraph replacement) {
    if (exec->graph->object)
        mark_await(exec->last_launch);
    graph_share_object(exec->graph, replacement);
}

CUresult do_cuGraphExecDestroy(CUgraphExec exec) {
    REQUIRE(handle_is(HANDLE_GRAPH_EXEC, exec), INVALID_VALUE);
    release_object(exec, NULL);
    graph_drop(exec->graph);
    handle_drop(exec);
    return CUDA_SUCCESS;
}

static void submit_graph(CUstream stream, CUgraph graph);

struct run {
    struct mark start;
    bool has_used_stream;
};

/* A node goes on from a dependency that is still the last in its stream, or else forks. */
static CUstream stream_for(CUgraphNode node, struct run *run) {
    CUstream stream = NULL;
    for (size_t i = 0; !stream && i < node->dependencies.count; i++) {
        struct mark end = node->dependencies.nodes[i]->end;
        stream = end.count == end.stream->submitted ? end.stream : NULL;
    }
    if (!run->has_used_stream) {
        run->has_used_stream = true;
        return run->start.stream;
    }
    if (!stream) {
        stream = stream_for_branch(run->start.stream->context);
        stream_order_after(stream, run->start);
    }
    return stream;
}

static void submit_node(CUgraphNode node, void *run) {
    CUstream stream = stream_for(node, run);
    const struct work *work = &node->work;
    for (size_t i = 0; i < node->dependencies.count; i++) {
        if (node->dependencies.nodes[i]->end.stream != stream)
            stream_order_after(stream, node->dependencies.nodes[i]->end);
    }
    if (work->type == CU_GRAPH_NODE_TYPE_GRAPH)
        submit_graph(stream, work->child);
    else if (work->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
        do_cuEventRecord(work->event, stream_handle(stream));
    else if (work->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
        do_cuStreamWaitEvent(stream_handle(stream), work->event, 0);
    stream_submit_node(stream, work->run && !node->is_disabled
                                   ? work
                                   : &(struct work){.type = CU_GRAPH_NODE_TYPE_EMPTY});
    node->end = stream_mark(stream);
}

static void submit_graph(CUstream stream, CUgraph graph) {
    walk(graph, submit_node, &(struct run){.start = stream_mark(stream)});
    EACH_NODE(node, graph) {
        if (node->end.stream && node->end.stream != stream) {
            stream_order_after(stream, node->end);
            node->end.stream->role = STREAM_CLOSED;
        }
    }
}

CUresult do_cuGraphLaunch(CUgraphExec exec, CUstream stream) {
    REQUIRE(handle_is(HANDLE_GRAPH_EXEC, exec), INVALID_VALUE);
    TRY(stream_open(stream, &stream));
    if (stream->capture) {
        stream_submit(stream, &(struct work){.type = CU_GRAPH_NODE_TYPE_GRAPH,
                                             .child = graph_copy(exec->graph, false)});
        return CUDA_SUCCESS;
    }
    while (stream->context->unregistering)
        driver_wait(0);
    stream_submit(stream, &(struct work){.type = CU_GRAPH_NODE_TYPE_EMPTY});
    stream_order_after(stream, exec->last_launch);
    submit_graph(stream, exec->graph);
    exec->last_launch = stream_mark(stream);
    return CUDA_SUCCESS;
}

static bool pair_graphs(CUgraph old, CUgraph newer);

static bool pair_nodes(CUgraphNode old, CUgraphNode newer) {
    if (old->twin || newer->twin)
        return old->twin == newer;
    old->twin = newer;
    newer->twin = old;
    bool is_paired =
        old->work.type == newer->work.type && old->dependencies.count == newer->dependencies.count;
    for (size_t i = 0; is_paired && i < old->dependencies.count; i++)
        is_paired = pair_nodes(old->dependencies.nodes[i], newer->dependencies.nodes[i]);
    return is_paired && (old->work.type != CU_GRAPH_NODE_TYPE_GRAPH ||
                         pair_graphs(old->work.child, newer->work.child));
}

static CUgraphNode next_sink(CUgraphNode node) {
    while (node && node->has_dependents)
        node = node->next;
    return node;
}

static void unpair(CUgraph graph) {
    EACH_NODE(node, graph) {
        node->twin = NULL;
        for (size_t i = 0; i < node->dependencies.count; i++)
            node->dependencies.nodes[i]->has_dependents = true;
    }
}

/* By the order of the sinks, and from there by that of each node's edges. */
static bool pair_graphs(CUgraph old, CUgraph newer) {
    unpair(old);
    unpair(newer);
    CUgraphNode left = next_sink(old->first), right = next_sink(newer->first);
    while (left && right && pair_nodes(left, right)) {
        left = next_sink(left->next);
        right = next_sink(right->next);
    }
    return !left && !right;
}

/* The first twin that cannot take its node's place, or NULL. */
static CUgraphNode refused_twin(CUgraph graph) {
    CUgraphNode refused = NULL;
    for (CUgraphNode node = graph->first; node && !refused; node = node->next) {
        if (node->work.type == CU_GRAPH_NODE_TYPE_GRAPH)
            refused = refused_twin(node->work.child);
        else if (node->twin && !transfer_may_become(&node->work, &node->twin->work))
            refused = node->twin;
    }
    return refused;
}

static void take_from_twins(CUgraph graph) {
    EACH_NODE(node, graph) {
        if (node->work.type == CU_GRAPH_NODE_TYPE_GRAPH)
            take_from_twins(node->work.child);
        else if (node->twin)
            node->work = node->twin->work;
    }
}

CUresult do_cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphNode *bad_node, int *result) {
    enum { TOPOLOGY_CHANGED = 2, PARAMETERS_CHANGED = 5 };
    REQUIRE(handle_is(HANDLE_GRAPH_EXEC, exec) && handle_is(HANDLE_GRAPH, graph) && bad_node &&
                result,
            INVALID_VALUE);
    *bad_node = NULL;
    *result = pair_graphs(exec->graph, graph) ? 0 : TOPOLOGY_CHANGED;
    if (*result == 0 && (*bad_node = refused_twin(exec->graph)))
        *result = PARAMETERS_CHANGED;
    REQUIRE(*result == 0, GRAPH_EXEC_UPDATE_FAILURE);
    take_from_twins(exec->graph);
    release_object(exec, graph);
    return CUDA_SUCCESS;
}

static CUgraphNode find(CUgraph graph, uint64_t id) {
    EACH_NODE(node, graph) {
        CUgraphNode found = node->id == id ? node : NULL;
        if (!found && node->work.type == CU_GRAPH_NODE_TYPE_GRAPH)
            found = find(node->work.child, id);
        if (found)
            return found;
    }
    return NULL;
}

/* Only a live node of the graph that was instantiated names one of the executable's. */
static CUresult resolve(CUgraphExec exec, CUgraphNode *node) {
    REQUIRE(handle_is(HANDLE_GRAPH_EXEC, exec) && handle_is(HANDLE_NODE, *node), INVALID_VALUE);
    *node = find(exec->graph, (*node)->id);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static bool is_multidimensional(const struct work *work) {
    return work->type == CU_GRAPH_NODE_TYPE_MEMCPY &&
           work->copy.shape.Height * work->copy.shape.Depth > 1;
}

static CUresult change(CUgraphNode node, const CUgraphNodeParams *parameters) {
    struct work old = node->work;
    TRY(node_change(node, parameters));
    if (transfer_may_become(&old, &node->work) && !is_multidimensional(&old) &&
        !is_multidimensional(&node->work))
        return CUDA_SUCCESS;
    node->work = old;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult do_cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *it) {
    TRY(resolve(exec, &node));
    if (!it || it->type != CU_GRAPH_NODE_TYPE_GRAPH)
        return change(node, it);
    TRY(node_check(node, it->type));
    REQUIRE(handle_is(HANDLE_GRAPH, it->graph) && pair_graphs(node->work.child, it->graph),
            INVALID_VALUE);
    REQUIRE(!refused_twin(node->work.child), INVALID_VALUE);
    take_from_twins(node->work.child);
    return CUDA_SUCCESS;
}

CUresult do_cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned is_enabled) {
    TRY(resolve(exec, &node));
    REQUIRE(node->work.type <= CU_GRAPH_NODE_TYPE_MEMSET, INVALID_VALUE);
    node->is_disabled = !is_enabled;
    return CUDA_SUCCESS;
}
