"""Time a transformer step on random data: `transformer.py train|infer [TIMES_THE_LAYERS]`.

Training takes 10.5 GB of device memory and inference 3.7 GB.
"""

import sys

import torch
from steps import time_steps
from turns import wait_for_turn

training = sys.argv[1] == "train"
scale = int(sys.argv[2]) if len(sys.argv) > 2 else 1
wait_for_turn()
torch.manual_seed(0)
torch.set_default_dtype(torch.float32 if training else torch.bfloat16)
with torch.device("cuda"):
    layers = [
        torch.nn.TransformerEncoderLayer(2048, 16, 8192, 0.0, batch_first=True)
        for _ in range((8 if training else 32) * scale)
    ]
    model = torch.nn.Sequential(*layers).train(training)
    batch = torch.randn(8, 1024, 2048)
optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)


def train():
    optimizer.zero_grad()
    with torch.autocast("cuda", torch.bfloat16):
        loss = (model(batch) - batch).square().mean()
    loss.backward()
    optimizer.step()
    return loss.item()


@torch.no_grad()
def infer():
    return model(batch).float().abs().mean().item()


time_steps(train if training else infer)
