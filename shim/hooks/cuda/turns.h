/* A context's handle can come back before the call that ended it has returned, and the shim would
 * then take the new context's blocks for lost. So calls that begin or end one take turns. */
#pragma once

struct turn;

/* Both wait a bounded time, as the holder may be waiting for a kernel that this thread releases. */
struct turn *turn_for_primary(int device);
struct turn *turn_for_context(const void *context);

void turn_end(struct turn *turn);
