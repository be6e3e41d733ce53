"""Trains a small network, and runs a convolution, a transform and a sort."""

import torch
from torch_common import perceptron, print_results, train_step

model = perceptron()
batch = torch.randn(2048, 1024).cuda()
losses = [train_step(model, batch) for _ in range(3)]

# Blocks go back to the driver and are asked for again, on another stream.
torch.cuda.synchronize()
torch.cuda.empty_cache()
with torch.cuda.stream(torch.cuda.Stream()):
    kernel = torch.randn(8, 8, 3, 3, device="cuda")
    image = torch.nn.functional.conv2d(batch.view(4, 8, 256, 256), kernel)
    spectrum = torch.view_as_real(torch.fft.rfft(batch))
    ordered = batch.flatten().sort().values
torch.cuda.synchronize()
print_results(*losses, *model.parameters(), image, spectrum, ordered)
