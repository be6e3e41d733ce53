"""The profiler learns of tensors by the notices that the shim follows too, and must still get them.

Large tensors are multiples of 2 MiB, so that no size depends on where its block was cut from.
"""

import torch
from torch.profiler import profile
from torch_common import perceptron, print_results, train_step

model = torch.nn.Sequential(*(perceptron() for _ in range(4)))
batch = torch.randn(8192, 1024, device="cuda")
losses = [train_step(model, batch)]
with profile(profile_memory=True) as profiler:
    losses += [train_step(model, batch) for _ in range(3)]
    torch.cuda.synchronize()

# Each size once: on a busy host the profiler loses a few records without the shim too.
changes = sorted(
    {
        event.nbytes()
        for event in profiler.profiler.kineto_results.events()
        if event.name() == "[memory]" and event.device_type() == torch.autograd.DeviceType.CUDA
    }
)
assert changes[0] <= -batch.nbytes and changes[-1] >= batch.nbytes
print(len(changes), "sizes in memory records")
print_results(torch.tensor(changes), *losses, *model.parameters())
