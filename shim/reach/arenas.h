/* The heaps that glibc's malloc makes for threads other than the first. */
#pragma once

#include "shim/base/maps.h"

/* At start-up, as glibc reads its tunables then. */
void arenas_start(void);

/* Each heap reserves this much, and is aligned to it. */
size_t arenas_reserved_size(void);
/* The bytes in use of the heap at `base`; 0 if there is none. */
size_t arenas_size_at(const struct maps *maps, uintptr_t base);
