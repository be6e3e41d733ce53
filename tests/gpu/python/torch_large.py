"""Inference with 3 GiB of weights, for a card that has less than that left."""

import torch
from torch_common import print_results, transformer

model = transformer(layers=16, width=2048).eval()
batch = torch.randn(4, 256, 2048, device="cuda")
with torch.no_grad():
    print_results(*(model(batch + step) for step in range(3)))
