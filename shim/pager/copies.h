/* A chunk that was fetched keeps its host frame for a while. If no launch has written it by the
 * time that it leaves, or only a part, the rest needs no write-back. */
#pragma once

#include "shim/pager/state.h"

/* For a fetch that has just begun. */
void copies_expect(struct chunk *chunk);
/* That has ended, and this was its source. */
void copies_keep(struct chunk *chunk, struct frame *frame);

/* The part of the chunk that must be written back. */
struct range copies_written(const struct chunk *chunk);
/* The chunk's host frame, which it then has no more; or NULL. */
struct frame *copies_take(struct chunk *chunk);
/* Makes that a spare frame. */
void copies_forget(struct chunk *chunk);

/* Before a host frame of this size is taken: gives up copies rather than have one made. With
 * `must`, all of them. True if any went. */
bool copies_make_way(struct pager *pager, size_t size, bool must);
