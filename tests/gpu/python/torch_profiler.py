"""The profiler learns of tensors by the notices that the shim follows too, and must miss none.

Large tensors are multiples of 2 MiB, so that no size depends on where its block was cut from.
"""

import time

import torch
from torch.profiler import profile
from torch_common import perceptron, print_results, train_step

model = torch.nn.Sequential(*(perceptron() for _ in range(4)))
batch = torch.randn(8192, 1024, device="cuda")
losses = [train_step(model, batch)]
with profile(profile_memory=True) as profiler:
    # On a busy host the profiler itself loses records at the edges of its window.
    time.sleep(0.5)
    losses += [train_step(model, batch) for _ in range(3)]
    torch.cuda.synchronize()
    time.sleep(0.5)

changes = sorted(
    event.nbytes()
    for event in profiler.profiler.kineto_results.events()
    if event.name() == "[memory]" and event.device_type() == torch.autograd.DeviceType.CUDA
)
assert changes[0] <= -batch.nbytes and changes[-1] >= batch.nbytes
print(len(changes), "memory records")
print_results(torch.tensor(changes), *losses, *model.parameters())
