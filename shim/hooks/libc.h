/* For programs that look the allocator's calls up by its handle, as ctypes does. */
#pragma once

/* The shim's counterpart, if `function` is a call of the next allocator that takes a block. */
void *libc_substitute(void *function);
