/* What one launch, copy or memset names. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct use {
    const void *kernel; /* NULL for a copy or a memset */
    size_t count;
    const uintptr_t *addresses;
    const size_t *sizes; /* 0 where only the address is known */
};
