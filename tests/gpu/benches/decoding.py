"""Decodes one token at a time with a key-value cache: every weight is read once a token."""

import itertools

import torch
from steps import time_steps
from torch.nn.functional import gelu, layer_norm, linear
from turns import wait_for_turn

LAYERS, WIDTH, HEADS, VOCABULARY, PROMPT, TOKENS_A_STEP = 24, 2048, 16, 32000, 512, 4


def weight(rows, columns):
    return torch.randn(rows, columns).mul_(columns**-0.5)


class Layer:
    def __init__(self):
        self.project, self.merge = weight(3 * WIDTH, WIDTH), weight(WIDTH, WIDTH)
        self.widen, self.narrow = weight(4 * WIDTH, WIDTH), weight(WIDTH, 4 * WIDTH)
        self.cache = torch.randn(2, HEADS, 2 * PROMPT, WIDTH // HEADS)

    def __call__(self, state, position):
        projected = linear(layer_norm(state, [WIDTH]), self.project).view(3, HEADS, 1, -1)
        self.cache[:, :, position : position + 1] = projected[1:]
        keys, values = self.cache[:, :, : position + 1]
        attention = (projected[0] @ keys.mT * (WIDTH // HEADS) ** -0.5).softmax(-1)
        state = state + linear((attention @ values).view(1, WIDTH), self.merge)
        return state + linear(gelu(linear(layer_norm(state, [WIDTH]), self.widen)), self.narrow)


wait_for_turn()
torch.manual_seed(0)
torch.set_default_dtype(torch.bfloat16)
with torch.device("cuda"):
    embedding = weight(VOCABULARY, WIDTH)
    layers = [Layer() for _ in range(LAYERS)]
    token = torch.zeros(1, dtype=torch.long)
positions = itertools.count(PROMPT)


def decode():
    for position in itertools.islice(positions, TOKENS_A_STEP):
        state = embedding[token]
        for layer in layers:
            state = layer(state, position)
        scores = linear(layer_norm(state, [WIDTH]), embedding)
        token.copy_(scores.argmax(-1))
    return scores.float().abs().sum().item()


time_steps(decode)
