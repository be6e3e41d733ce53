"""Two graphs share a pool. One hands the other a tensor that Python freed after the capture."""

import torch
from torch_common import Products, print_results

products = Products()
source = torch.randn_like(products.state)
first_weight, second_weight = products.weights[:2]
side = torch.cuda.Stream()
torch.cuda.synchronize()
# cuBLAS cannot set itself up during a capture.
with torch.cuda.stream(side):
    torch.mm(source, first_weight)
torch.cuda.synchronize()

first, second = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
with torch.cuda.graph(first, stream=side):
    handed = (source @ first_weight).tanh() * 2
with torch.cuda.graph(second, pool=first.pool(), stream=side):
    output = (handed @ second_weight).tanh() + handed
del handed
for _ in range(5):
    first.replay()
    products.queue()
    second.replay()
    products.queue()
    source.copy_(output.float().sin())
print_results(source.float(), products.result())
