"""CuPy hands cuBLAS arrays of pointers for a product that broadcasts, and for many inverses.

The values stay small whole numbers, so that a product is exact whichever kernel cuBLAS chooses.
"""

import cupy as cp
import numpy as np
from results import print_digest, print_footprint

SIDE = 1024

random = np.random.default_rng(0)


def small_numbers(*shape):
    return cp.asarray(random.integers(0, 7, shape, dtype=np.uint8).astype(np.float32))


stacks = [small_numbers(2, 4, SIDE, SIDE) for _ in range(10)]
matrices = small_numbers(8192, 32, 32) + 256 * cp.eye(32, dtype=cp.float32)
for _ in range(3):
    for index, stack in enumerate(stacks):
        other = stacks[index - 1]
        if index % 3 == 0:
            stack += other[:, :1] @ stack[:1]
        elif index % 3 == 1:
            stack += other @ stack
        else:
            stack[0, 0] += other[0, 0] @ stack[0, 0]
        stack %= 7
    matrices = cp.linalg.inv(matrices)
print_footprint(cp.get_default_memory_pool().total_bytes())
print_digest(matrices.get(), *(stack.get() for stack in stacks))
