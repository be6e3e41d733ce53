"""`cupy_arrays.py ARRAYS`: CuPy's kernels, cuBLAS and cuFFT over that many arrays of 16 MiB.

The values stay small whole numbers, so that a product is exact whichever kernel cuBLAS chooses.
"""

import sys

import cupy as cp
import numpy as np
from results import print_digest, print_footprint

SIDE = 2048

random = np.random.default_rng(0)
arrays = [
    cp.asarray(random.integers(0, 7, (SIDE, SIDE), dtype=np.uint8).astype(np.float32))
    for _ in range(int(sys.argv[1]))
]
for _ in range(3):
    for index, array in enumerate(arrays):
        arrays[index] = (array @ arrays[index - 1] + array) % 7
print_footprint(cp.get_default_memory_pool().total_bytes())
spectrum = cp.fft.rfft(arrays[0])
print_digest(spectrum.get(), *(array.get() for array in arrays))
