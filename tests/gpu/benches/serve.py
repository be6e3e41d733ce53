"""`serve.py [BUDGET_BYTES]`: Llama 8B takes a prompt of 8,192 tokens, and then generates.

With a budget, accelerate's offloading holds the job to it.
"""

import sys

import accelerate
import torch
from llama_models import llama_8b, tokens
from torch_sizes import bytes_of, inference_sizes
from turns import time_phase, wait_for_turn

ROOM_FOR_ACTIVATIONS = 1 << 30


def offload(model, budget):
    """What device_map="auto" does under max_memory: the layers that do not fit stay on the host."""
    layers = model.model.layers
    room = budget - ROOM_FOR_ACTIVATIONS - bytes_of(model) + bytes_of(layers) - bytes_of(layers[0])
    places = {"model.embed_tokens": 0, "model.norm": 0, "model.rotary_emb": 0, "lm_head": 0}
    for index, layer in enumerate(layers):
        room -= bytes_of(layer)
        places[f"model.layers.{index}"] = 0 if room >= 0 else "cpu"
        if room < 0:
            layer.cpu()
    torch.cuda.empty_cache()
    return accelerate.dispatch_model(model, places)


wait_for_turn()
torch.set_grad_enabled(False)
model = offload(llama_8b(), int(sys.argv[1])) if sys.argv[1:] else llama_8b()
prompt = tokens(1, 8192)
pending, cache, text = prompt[:, :64], None, []


def prefill():
    return model(prompt, logits_to_keep=1, use_cache=False).logits.float().sum().item()


def decode():
    global pending, cache
    output = model(pending, past_key_values=cache, logits_to_keep=1)
    pending, cache = output.logits.argmax(-1), output.past_key_values
    text.append(pending.item())
    return hash(tuple(text))


table = bytes_of(model.model.embed_tokens)
time_phase(prefill, 3, 3, lambda: inference_sizes(model, table))
time_phase(decode, 10, 10, lambda: inference_sizes(model, table, torch.cuda.memory_allocated))
