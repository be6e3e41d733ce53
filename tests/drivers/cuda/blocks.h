/* Gives device, managed and pinned blocks their memory. Blocks up to 1 MiB share a 2 MiB slab in
 * 512-byte steps; a larger one has a slab of its own. */
#pragma once

#include "tests/drivers/cuda/regions.h"

enum { BLOCK_STEP = 512 };

/* `model` gives size, kind, device, on_host and owner. */
CUresult block_new(struct region model, struct region **block);
void block_drop(struct region *block);

/* Without concurrent access, the CPU cannot touch managed memory while any kernel runs. */
void blocks_note_kernel(bool started);
