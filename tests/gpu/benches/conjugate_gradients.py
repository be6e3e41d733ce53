"""CuPy's conjugate gradients on a five-diagonal sparse matrix."""

import cupy as cp
from cupyx.scipy import sparse
from turns import time_phase, wait_for_turn

SIDE = 6000
ROWS, ITERATIONS = SIDE * SIDE, 3

wait_for_turn()
offsets = cp.array([-SIDE, -1, 0, 1, SIDE], dtype=cp.int32)
columns = (cp.arange(ROWS, dtype=cp.int32)[:, None] + offsets).ravel()
cp.remainder(columns, ROWS, out=columns)
a = sparse.csr_matrix(
    (
        cp.tile(cp.array([-1, -1, 4.1, -1, -1]), ROWS),
        columns,
        cp.arange(0, 5 * ROWS + 1, 5, dtype=cp.int32),
    ),
    shape=(ROWS, ROWS),
)
a.has_canonical_format = True
cp.get_default_memory_pool().free_all_blocks()
r = cp.sin(cp.arange(ROWS, dtype=cp.float64))
x, p = cp.zeros(ROWS), r.copy()


def step():
    global x, r, p
    for _ in range(ITERATIONS):
        q, before = a @ p, r @ r
        alpha = before / (p @ q)
        x += alpha * p
        r -= alpha * q
        p *= (r @ r) / before
        p += r
    return float(x @ x)


def sizes():
    matrix = a.data.nbytes + a.indices.nbytes + a.indptr.nbytes
    # Beside x, r and p live q and one scaled vector.
    return {"used": matrix + 5 * x.nbytes, "constant": matrix}


time_phase(step, 3, 3, sizes, repeats=ITERATIONS)
