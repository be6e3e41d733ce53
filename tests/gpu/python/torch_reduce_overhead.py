"""A job first passes 1 GiB in the warm-up of a compiled function, in the graphs' own pool.

The values are whole numbers, so that every sum is exact.
"""

import torch
from results import print_digest
from torch._inductor import config


def two_layers(inputs, first, second):
    return torch.relu(inputs @ first) @ second


def signs(*shape):
    return torch.empty(shape, device="cuda").random_(3).sub_(1)


# Timing the candidates would allocate too.
config.triton.autotune_pointwise = False
torch.manual_seed(0)
torch.set_grad_enabled(False)
held = torch.full((768 << 20,), 3, dtype=torch.uint8, device="cuda")
operands = signs(16384, 256), signs(256, 8192), signs(8192, 256)
compiled = torch.compile(two_layers, mode="reduce-overhead")
outputs = []
# A warm-up, a recording and two replays.
for _ in range(4):
    torch.compiler.cudagraph_mark_step_begin()
    outputs.append(compiled(*operands).cpu().numpy())
assert torch.cuda.max_memory_reserved() > 1 << 30
assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
assert held.min() == held.max() == 3
print_digest(*outputs)
