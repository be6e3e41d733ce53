"""A mixture of experts scores new sequences. Each token goes to the two that its router likes."""

import torch
from torch import nn
from torch.nn import functional
from torch_sizes import bytes_of, inference_sizes
from turns import time_phase, wait_for_turn

LAYERS, EXPERTS, CHOSEN, WIDTH, INNER, HEADS, VOCABULARY = 8, 16, 2, 2048, 2816, 16, 32000


class Expert(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up = (nn.Linear(WIDTH, INNER, bias=False) for _ in range(2))
        self.down = nn.Linear(INNER, WIDTH, bias=False)

    def forward(self, x):
        return self.down(functional.silu(self.gate(x)) * self.up(x))


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_norm, self.expert_norm = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.project = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.merge = nn.Linear(WIDTH, WIDTH, bias=False)
        self.router = nn.Linear(WIDTH, EXPERTS, bias=False)
        self.experts = nn.ModuleList(Expert() for _ in range(EXPERTS))

    def attend(self, x):
        parts = self.project(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*parts, is_causal=True)
        return self.merge(attended.transpose(1, 2).flatten(2))

    def mix(self, x):
        shares, choices = self.router(x).softmax(-1).topk(CHOSEN)
        shares = shares / shares.sum(-1, keepdim=True)
        mixed = torch.zeros_like(x)
        for index, expert in enumerate(self.experts):
            rows, ranks = torch.where(choices == index)
            if len(rows):
                mixed.index_add_(0, rows, expert(x[rows]) * shares[rows, ranks, None])
            else:
                passed_over.add(expert)
        return mixed

    def forward(self, x):
        x = x + self.attend(self.attention_norm(x))
        return x + self.mix(self.expert_norm(x).flatten(0, 1)).view_as(x)


wait_for_turn()
torch.manual_seed(0)
torch.set_grad_enabled(False)
torch.set_default_dtype(torch.bfloat16)
with torch.device("cuda"):
    model = nn.Sequential(
        nn.Embedding(VOCABULARY, WIDTH),
        *(Layer() for _ in range(LAYERS)),
        nn.RMSNorm(WIDTH),
        nn.Linear(WIDTH, VOCABULARY, bias=False),
    )
passed_over = set()


def score():
    text = torch.randint(VOCABULARY, (4, 513)).cuda()
    logits = model(text[:, :-1]).flatten(0, 1)
    losses = functional.cross_entropy(logits, text[:, 1:].flatten(), reduction="none")
    return losses.float().sum().item()


time_phase(
    score, 5, 5, lambda: inference_sizes(model, sum(map(bytes_of, [model[0], *passed_over])))
)
