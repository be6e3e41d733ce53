/* Tells the user of what keeps the heap from being routed, or from being routed safely. */
#pragma once

/* Warns if another allocator hides the heap from the shim. */
void heap_limits_check_reach(void);

/* Once both have happened, in either order, one warning says what such a library must not do. */
void heap_limits_note_deep_binding(void);
void heap_limits_note_gpu_block(void);
