"""Times a PyTorch workload whose budget follows from its native run."""

import statistics

import torch
import torch._dynamo  # Optimizers would import it during the turn.
from turns import time_phase


def sizes():
    available, total = torch.cuda.mem_get_info()
    return {"footprint": torch.cuda.max_memory_reserved(), "in_use": total - available}


def time_steps(step):
    time_phase(step, 4, 3, sizes, average=statistics.mean)
