"""`finetune.py [offload]`: AdamW on a Llama of 0.85B parameters; FSDP does the offloading."""

import sys

import torch
import torch._dynamo  # The optimizer would import it during the turn.
from llama_models import llama, tokens
from torch.distributed import fsdp
from turns import time_phase, wait_for_turn


def offload(model):
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("cuda:nccl,cpu:gloo", store=store, rank=0, world_size=1)
    precision = fsdp.MixedPrecisionPolicy(torch.bfloat16)
    for module in [*model.model.layers, model]:
        fsdp.fully_shard(module, offload_policy=fsdp.CPUOffloadPolicy(), mp_policy=precision)
    torch.cuda.empty_cache()


wait_for_turn()
model, data = llama(16, 2048, 5632, 32000, torch.float32).train(), tokens(4, 2048)
if sys.argv[1:]:
    offload(model)
optimizer = torch.optim.AdamW(model.parameters(), 1e-5)


def step():
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(data, labels=data, use_cache=False).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


time_phase(step, 4, 3, lambda: {"used": torch.cuda.max_memory_allocated(), "constant": data.nbytes})
