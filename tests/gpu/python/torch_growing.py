"""One tensor at a time, each larger than the last: under 400 MiB live, 2.4 GiB in the cache."""

import torch
from torch_common import print_results

sums = []
for mebibytes in range(160, 400, 28):
    values = torch.rand(mebibytes << 18, device="cuda")
    sums.append(values.mul_(3).sum())
    del values
print_results(*sums)
