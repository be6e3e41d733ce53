/* The memory of copy and memset nodes, as the program sees it. Inside the scope. */
#pragma once

#include "shim/gpu/cuda/graph.h"

enum memory { MEMORY_PAGEABLE, MEMORY_PINNED, MEMORY_DEVICE, MEMORY_OTHER_DEVICE };

enum memory memory_at(uintptr_t address, int own_device);
enum memory memory_of(const struct cuda_copy_3d_side *side, int device);

/* False for every other type of node. */
bool node_has_paged_operand(const struct cuda_node *node);
bool nodes_have_paged_operand(const struct cuda_node *nodes, size_t count);

/* Whether the driver would let an executable make this change if nothing were paged. It judges only
 * copies and memsets, and says no when in doubt. */
bool node_may_become(const struct cuda_node *old, const struct cuda_node *newer, int device);
