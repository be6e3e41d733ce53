/* Memory that a network card or a multicast group reaches by its physical pages. A paged device
 * block is exported for that, as for another process. Only that frame is made fit for RDMA, so a
 * driver that pins a block unseen gets an error, and never a frame that will hold other bytes. */
#pragma once

#include "shim/routing/attributes.h"

bool bindings_may_export(const struct block *block);

/* A message explains an error of these two. The caller is inside the shim's scope. */
int bindings_export(const struct block *block);
/* For each paged device block that shares a byte with the range. One that is bound to its present
 * frames never moves, and is left for the driver to judge. */
int bindings_export_range(uintptr_t address, size_t size);

/* Passes on the driver's status, with a message if a native block would have been fit for `use`. */
int bindings_explain(const struct block *block, enum unfitness use, int status);
