/* Moves a chunk between frames, at the same address. It is unmapped from before its copy starts at
 * least until that has ended, so that a stray access fails and is never lost or stale. */
#pragma once

#include "shim/pager/state.h"

/* Starts it towards the other side. GPU_NOT_READY when that must wait for other moves. */
int moves_start(struct pager *pager, struct chunk *chunk);
/* A frame for the chunk. GPU_NOT_READY when a move is about to free one. */
int moves_take_frame(struct pager *pager, bool on_device, size_t size, struct frame **frame);

/* Ends the moves whose copies have ended. True if there were any. It cancels the moves of a queue
 * that fails or is stuck, so polling for a move always ends. */
bool moves_poll(struct pager *pager);
/* For a chunk that has just changed sides. */
void moves_land(struct chunk *chunk);
/* Maps one chunk whose move has ended, unless that is better done later. */
bool moves_map_landed(struct pager *pager);

static inline bool moves_are_running(const struct copy_queue *queue) {
    return queue->count > 0 && queue->failure == GPU_OK;
}

static inline bool moves_are_evicting(const struct pager *pager) {
    return moves_are_running(&pager->queues[false]);
}

static inline bool moves_are_busy(const struct pager *pager) {
    return moves_are_evicting(pager) || moves_are_running(&pager->queues[true]);
}

/* Leaves the chunk where it was, and unmapped. */
void moves_cancel(struct chunk *chunk);

/* Ends any move of the chunk, of the block's live chunks or of all that are, and maps them. An
 * empty one gets a frame. */
int moves_finish_chunk(struct chunk *chunk);
int moves_finish_block(struct paged *block);
void moves_finish_all(struct pager *pager);
/* The same for the moves that are under way, or only those of blocks that no kernel has had as an
 * argument. */
void moves_finish_started(struct pager *pager, bool only_unnamed);

int moves_map(struct chunk *chunk);
int moves_unmap(struct chunk *chunk);

/* The pager's context is gone, with its streams and copies. */
void moves_forget_context(struct pager *pager);
