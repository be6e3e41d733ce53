"""The sizes from which the runner finds a PyTorch job's least traffic."""

import torch


def bytes_of(module):
    return sum(parameter.nbytes for parameter in module.parameters())


def inference_sizes(model, unread=0, live=torch.cuda.max_memory_allocated):
    return {"used": live() - unread, "constant": bytes_of(model) - unread}
