/* Captured graphs. Nodes run one after another, in the order of their capture. */
#pragma once

#include "tests/drivers/cuda/streams.h"

struct CUgraphNode_st {
    struct work work;
    void *arguments[MAX_PARAMETERS];
    CUgraphNode next;
};

struct CUgraph_st {
    CUgraphNode first, last;
    uint64_t id;
    /* While it is being captured: */
    CUstream origin;
    CUstreamCaptureMode mode;
    const void *thread;
    bool invalidated;
};

CUgraph graph_new(void);
void graph_drop(CUgraph graph);
void graph_append(CUgraph graph, const struct work *work, CUcontext context);
/* Appends a copy of `child` as one node. */
CUresult graph_add_child(CUgraphNode *node, CUgraph graph, CUgraph child);
CUresult node_check(CUgraphNode node, CUgraphNodeType type);
