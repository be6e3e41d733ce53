"""Kernels that torch.compile writes and Triton launches.

The values are small whole numbers, so that the result does not depend on what autotuning picks.
"""

import torch
from torch_common import print_results


@torch.compile(fullgraph=True)
def mix(left, right):
    product = torch.relu(left @ right - 2304) + left
    return product, product.sum(dim=1)


left, right = (torch.randint(0, 4, (1024, 1024), device="cuda").float() for _ in range(2))
print_results(*mix(left, right), *mix(right, left))
