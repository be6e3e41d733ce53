"""Trains a small transformer, then runs it for inference."""

import torch
from torch_common import print_results, train_step, transformer

model = transformer(layers=6, width=512)
batch = torch.randn(8, 256, 512, device="cuda")
losses = [train_step(model, batch) for _ in range(4)]
with torch.no_grad():
    output = model.eval()(batch)
print_results(*losses, output, *model.parameters())
