/* Moves that need no copy: a chunk gives up its frame, and may get one on the other side. */
#pragma once

#include "shim/pager/state.h"

/* Whether the chunk's bytes do not matter. */
bool drops_is_blank(const struct chunk *chunk);
int drops_move_blank(struct chunk *chunk, bool inward);
/* Gives up a dead chunk's frame on the host, if it can do without. */
void drops_from_host(struct chunk *chunk);
/* Gives an empty chunk a frame, on the device if there is space. */
int drops_refill(struct chunk *chunk);

/* The chunk is unmapped, and `copy` has all its bytes. */
void drops_leave_clean(struct chunk *chunk, struct frame *copy);
