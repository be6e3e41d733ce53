"""NCCL collectives on one rank, between matrix products."""

import os

import torch
from torch import distributed
from torch_common import Products, print_results

os.environ.update(
    NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", NCCL_RAS_ENABLE="0", NCCL_DEBUG="WARN"
)
distributed.init_process_group(
    "nccl", store=distributed.HashStore(), rank=0, world_size=1, device_id=torch.device("cuda:0")
)
products = Products()
values = torch.randn(8 << 20, device="cuda")
gathered, exchanged = torch.zeros_like(values), torch.zeros_like(values)
for _ in range(4):
    # NCCL has a stream of its own, so this runs beside the products.
    averaging = distributed.all_reduce(values, distributed.ReduceOp.AVG, async_op=True)
    products.queue()
    averaging.wait()
    distributed.broadcast(values, 0)
    distributed.all_gather_into_tensor(gathered, values * 2)
    products.queue()
    # Sending is what makes a single rank set up its channel buffers.
    distributed.all_to_all_single(exchanged, gathered)
    values += exchanged
print_results(values, gathered, exchanged, products.result())
distributed.destroy_process_group()
