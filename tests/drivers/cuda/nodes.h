/* The parameters of each kind of node. */
#pragma once

#include "tests/drivers/cuda/graphs.h"

/* Each is defined beside the call that queues the same work. */
CUresult kernel_node_work(const CUDA_KERNEL_NODE_PARAMS *shape, struct work *work);
CUresult copy_node_work(const CUDA_MEMCPY3D *copy, struct work *work);
CUresult set_node_work(const CUDA_MEMSET_NODE_PARAMS *set, struct work *work);
CUresult host_node_work(const CUDA_HOST_NODE_PARAMS *host, struct work *work);
CUresult launch_kernel(const CUlaunchConfig *config, CUfunction function, void **arguments,
                       void **extra, bool is_cooperative);

/* Whether a mapping that the work names has gone, or changed sides, since the work was made. */
bool transfer_is_stale(const struct work *work);
/* Whether an executable takes the change. Both also accept work that is no copy or memset. */
bool transfer_may_become(const struct work *old, const struct work *newer);

CUDA_KERNEL_NODE_PARAMS kernel_node_of(const CUDA_KERNEL_NODE_PARAMS_v1 *first);
/* Ignores those that are not modelled. */
void attribute_set(struct attributes *attributes, int id, const CUlaunchAttributeValue *value);
/* For the log; good until this thread's next call. */
const char *attributes_text(const CUlaunchConfig *config);

CUresult node_check(CUgraphNode node, CUgraphNodeType type);
/* `context` may be NULL. */
CUresult node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                  const CUgraphNodeParams *parameters, CUcontext context);
CUresult node_change(CUgraphNode node, const CUgraphNodeParams *parameters);
