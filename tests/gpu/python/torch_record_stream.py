"""Tensors are freed while a busy stream has yet to read them, and other work needs their room."""

import torch
from torch_common import Products, print_results

products = Products()
main, side = torch.cuda.current_stream(), torch.cuda.Stream()
with torch.cuda.stream(side):
    # Not a sleep: the pager would pause for that unknown kernel, and so wait for the readers.
    delay = Products()
total = torch.zeros(8 << 20, device="cuda")
for _ in range(6):
    parts = [torch.rand_like(total) for _ in range(3)]
    side.wait_stream(main)
    with torch.cuda.stream(side):
        delay.queue()
        while parts:
            total.mul_(0.5).add_(parts[-1])
            parts.pop().record_stream(side)
    products.queue()
    products.queue()
    torch.cuda.synchronize()
print_results(total, products.result(), delay.result())
