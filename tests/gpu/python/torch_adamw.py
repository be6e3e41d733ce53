"""Trains a transformer with AdamW under autocast. Each step frees activations and gradients."""

import torch
from torch_common import print_results, transformer

model = transformer(layers=4, width=1024)
batch = torch.randn(16, 512, 1024, device="cuda")
optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
losses = []
for _ in range(4):
    with torch.autocast("cuda", torch.bfloat16):
        loss = (model(batch) - batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    losses.append(loss.detach())
print_results(*losses, *model.parameters())
