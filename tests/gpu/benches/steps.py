"""Times a workload's steps, in turns that the runner gives.

A workload prints its state and waits for a line of input; the end of input means stop. By hand:
`echo | python3 transformer.py infer`.

ready  imports are done, and the GPU is untouched
timed  the figures are printed
idle   the shim's report is fresh; each line runs one more step, whose traffic can so be counted
"""

import os
import sys
import time

import torch
import torch._dynamo  # Optimizers would import it during the turn.


def told_to_go_on(state):
    print(state, flush=True)
    return bool(sys.stdin.readline())


def wait_for_turn():
    if not told_to_go_on("ready"):
        sys.exit(1)


def time_steps(step):
    """`step` waits for the GPU, and returns a number that depends on all of its work."""
    warm_up_steps = int(os.environ.get("WARM_UP_STEPS", 4))
    timed_steps = int(os.environ.get("TIMED_STEPS", 3))
    values = [step() for _ in range(warm_up_steps)]
    start = time.perf_counter()
    values += [step() for _ in range(timed_steps)]
    print("ms", (time.perf_counter() - start) / timed_steps * 1e3)

    available, total = torch.cuda.mem_get_info()
    print("footprint", torch.cuda.max_memory_reserved())
    print("in_use", total - available)
    print("values", *map(repr, values))
    if not told_to_go_on("timed"):
        return
    torch.cuda._sleep(1)  # A launch that names no block.
    torch.cuda.synchronize()
    while told_to_go_on("idle"):
        step()
