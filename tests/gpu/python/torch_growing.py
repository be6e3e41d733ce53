"""One tensor stays, and each other is larger than the last: 640 MiB live, 2.4 GiB in the cache."""

import torch
from torch_common import print_results

kept = torch.rand(256 << 18, device="cuda")
sums = []
for mebibytes in range(160, 400, 28):
    values = torch.rand(mebibytes << 18, device="cuda")
    sums.append(values.mul_(3).sum())
    del values
print_results(*sums, kept.sum())
