/* A primary context keeps its handle, so one that is retained during its last release would pass
 * for never having ended. The calls that begin or end it take turns. */
#pragma once

struct turn;

/* NULL if this thread has the turn already, or after a bounded wait: the holder may be waiting for
 * a kernel that this thread releases. */
struct turn *turn_take(int device);
void turn_end(struct turn *turn);
