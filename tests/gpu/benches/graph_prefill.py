"""Llama 8B's prefill of 2,048 tokens: eager, then as one CUDA graph, as serving engines have it."""

import torch
from llama_models import llama_8b, tokens
from torch_sizes import bytes_of, inference_sizes
from turns import time_phase, wait_for_turn

wait_for_turn()
torch.set_grad_enabled(False)
model, prompt = llama_8b(), tokens(1, 2048)
hidden = model.model.embed_tokens(prompt)
rope = model.model.rotary_emb(hidden, torch.arange(prompt.shape[1], device="cuda")[None])


def forward():
    state = hidden
    for layer in model.model.layers:
        state = layer(state, position_embeddings=rope)
    return state


def replay():
    graph.replay()
    return output.float().sum().item()


def sizes():
    return inference_sizes(model, bytes_of(model) - bytes_of(model.model.layers))


time_phase(lambda: forward().float().sum().item(), 2, 2, sizes)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    output = forward()
time_phase(replay, 2, 2, sizes)
