"""Captures a training step in a CUDA graph, and replays it on new data."""

import torch
from torch_common import perceptron, print_results, train_step

model = perceptron()
batch = torch.randn(2048, 1024, device="cuda")
side = torch.cuda.Stream()
torch.cuda.synchronize()
with torch.cuda.stream(side):
    for _ in range(2):
        train_step(model, batch)
torch.cuda.synchronize()

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph, stream=side):
    loss = train_step(model, batch)
losses = []
for _ in range(3):
    batch.copy_(torch.randn(2048, 1024))
    graph.replay()
    losses.append(loss.clone())
print_results(*losses, *model.parameters())
