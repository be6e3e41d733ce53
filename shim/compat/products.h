/* cuBLAS's matrix products, whose calls say which operands are only read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether this thread is inside a product that has this very pointer as A or B, and as nothing
 * else. */
bool products_is_input(uintptr_t pointer);
