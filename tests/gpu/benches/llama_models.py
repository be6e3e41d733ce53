"""Hugging Face's Llama with random weights."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM


def llama(layers, width, inner, vocabulary, dtype):
    config = LlamaConfig(
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=layers,
        vocab_size=vocabulary,
        num_attention_heads=width // 128,
        num_key_value_heads=width // 512,
        max_position_embeddings=8192,
    )
    torch.manual_seed(0)
    with torch.device("cuda"):
        return LlamaForCausalLM._from_config(config, dtype=dtype)


def llama_8b():
    return llama(32, 4096, 14336, 128256, torch.bfloat16).eval()


def tokens(batch, length):
    return torch.randint(32000, (batch, length), generator=torch.Generator().manual_seed(1)).cuda()
