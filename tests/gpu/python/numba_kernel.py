"""A Numba kernel over device arrays, a view of one, and an array that Numba copies itself."""

import numpy as np
from results import print_digest

# Numba's CUDA target still uses this name, which newer NumPy has dropped.
np.__dict__.setdefault("row_stack", np.vstack)
from numba import cuda  # noqa: E402

COUNT = 4 << 20


@cuda.jit
def blend(into, other):
    for index in range(cuda.grid(1), into.size, cuda.gridsize(1)):
        into[index] = (into[index] * 31 + other[index]) % 1000003


host = np.arange(COUNT, dtype=np.int64)
first, second = cuda.to_device(host), cuda.to_device(host * 3)
blend[1024, 256](first, second)
blend[1024, 256](second[COUNT // 2 :], first[: COUNT // 2])
blend[1024, 256](host, second)
print_digest(first.copy_to_host(), second.copy_to_host(), host)
