"""`jax_arrays.py ARRAYS`: a compiled JAX function over that many arrays of 16 MiB.

The values stay small whole numbers, so that a product is exact whichever kernel XLA chooses.
"""

import sys

import jax
import numpy as np
from results import print_digest, print_footprint

SIDE = 2048


@jax.jit
def mix(array, other):
    return (array @ other + array) % 7


device = jax.devices("gpu")[0]
random = np.random.default_rng(0)
arrays = [
    jax.device_put(random.integers(0, 7, (SIDE, SIDE), dtype=np.uint8).astype(np.float32), device)
    for _ in range(int(sys.argv[1]))
]
for _ in range(3):
    for index, array in enumerate(arrays):
        arrays[index] = mix(array, arrays[index - 1])
print_digest(*arrays)
# Not the allocator's peak, which depends on how far the host has run ahead of the GPU.
print_footprint(sum(array.nbytes for array in arrays))
