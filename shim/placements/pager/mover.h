/* Moves a page between device and host, at the same address. It is unmapped from before its copy
 * starts at least until that has ended, so that a stray access fails and is never lost or stale.
 * The pager's home is entered for every call. */
#pragma once

#include "shim/placements/pager/state.h"

/* Starts it towards the other side. GPU_NOT_READY when that must wait for other moves. */
int mover_start(struct pager *pager, struct page *page);

/* Ends the moves whose copies have ended. True if there were any. It calls off the moves of a lane
 * that fails or is stuck, so polling for a move always ends. */
bool mover_poll(struct pager *pager);
/* Maps one page whose move has ended, unless that is better done later. */
bool mover_map_landed(struct pager *pager);
bool mover_is_busy(const struct pager *pager);

static inline bool mover_is_sending_out(const struct pager *pager) {
    return lane_is_moving(&pager->lanes[false]);
}

/* Leaves the page where it was, and unmapped. */
void mover_call_off(struct pager *pager, struct page *page);

/* Ends any move of the allocation's pages and maps them all; or those of every allocation. */
void mover_settle(struct paged *paged);
void mover_settle_all(struct pager *pager);
/* Ends the moves of allocations that no kernel has named. */
void mover_settle_unnamed(struct pager *pager);

/* Settles the allocation for good. */
void mover_fix(struct paged *paged);

int mover_map(struct page *page);
int mover_unmap(struct page *page);

/* The home is gone, with its streams and copies. */
void mover_forget_home(struct pager *pager);
