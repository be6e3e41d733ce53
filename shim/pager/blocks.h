/* The life of paged blocks, on the mover's thread. */
#pragma once

#include "shim/pager/state.h"

#define EACH_BLOCK(block, pager)                                                                   \
    for (struct paged * (block) = BLOCK_OF((pager)->blocks.first), *block##_next;                  \
         (block) && (block##_next = BLOCK_OF((block)->link.next), true); (block) = block##_next)

#define BLOCK_OF(pointer) ((pointer) ? CONTAINER(pointer, struct paged, link) : NULL)

/* A record with no chunks yet; NULL when the kernel has no memory. */
struct paged *blocks_new(struct pager *pager, enum pager_kind kind, size_t size);
/* Gives the block its chunks, in place and open. False when the kernel has no memory. */
bool blocks_add_chunks(struct paged *block);
/* Lets faults and holds find the chunks. */
void blocks_publish(struct paged *block);
/* The host memory that the blocks and `more` bytes would need if all were live. */
uint64_t blocks_overflow(const struct pager *pager, size_t more);
/* Ends the block, or at least all of it that can be ended without waiting for the GPU. */
void blocks_end(struct paged *block);
/* Does the rest of that, for every block, on an idle device. */
void blocks_release_ended(struct pager *pager);

/* Takes a device block away from the CPU. With `is_unused`, no kernel uses it. */
int blocks_withdraw(struct paged *block, bool is_unused);
/* Keeps it in its frames for good, for those who reach it unseen. */
void blocks_fix(struct paged *block);
