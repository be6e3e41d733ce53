"""For many small matrices, PyTorch hands cuBLAS arrays of pointers to factor and solve them."""

import torch
from torch_common import Products, print_results

BATCH, SIDE = 2048, 64

products = Products()
identity = torch.eye(SIDE, device="cuda")
matrices = torch.randn(BATCH, SIDE, SIDE, device="cuda") / SIDE + identity
sides = torch.randn(BATCH, SIDE, SIDE, device="cuda")
torch.backends.cuda.preferred_linalg_library("cusolver")
for _ in range(4):
    factors, pivots = torch.linalg.lu_factor(matrices)
    products.queue()
    sides = torch.linalg.solve_triangular(factors, sides, upper=True)
    products.queue()
    sides = matrices @ torch.linalg.lu_solve(factors, pivots, sides)
print_results(sides, products.result())
