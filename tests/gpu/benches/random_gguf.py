"""`random_gguf.py PATH LAYERS WIDTH INNER VOCABULARY`: a dense Llama in Q8_0, for llama.cpp.

The weights are cut from one random buffer at varying offsets, which is as fast as a copy.
"""

import math
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

ALIGNMENT, HEAD_WIDTH, HEADS_A_GROUP = 32, 128, 4
UINT32, INT32, FLOAT32, STRING, ARRAY = 4, 5, 6, 8, 9
TENSOR_F32, TENSOR_Q8_0, FILE_Q8_0 = 0, 8, 7
NORMAL, UNKNOWN, CONTROL, BYTE = 1, 2, 3, 6
BLOCK_WEIGHTS = 32
BLOCK = np.dtype([("scale", "<f2"), ("weights", "i1", BLOCK_WEIGHTS)])
PIECE_BYTES = BLOCK.itemsize << 19
SCALAR_TYPES = {int: UINT32, float: FLOAT32, str: STRING}


def encode(kind, value):
    if kind == STRING:
        return struct.pack("<Q", len(value.encode())) + value.encode()
    return struct.pack({UINT32: "<I", INT32: "<i", FLOAT32: "<f"}[kind], value)


def encode_entry(key, value):
    if isinstance(value, tuple):
        kind, items = value
        body = b"".join(encode(kind, item) for item in items)
        return encode(STRING, key) + struct.pack("<IIQ", ARRAY, kind, len(items)) + body
    kind = SCALAR_TYPES[type(value)]
    return encode(STRING, key) + encode(UINT32, kind) + encode(kind, value)


def metadata(layers, width, inner, vocabulary):
    tokens = {"<unk>": UNKNOWN, "<s>": CONTROL, "</s>": CONTROL}
    tokens.update((f"<0x{byte:02X}>", BYTE) for byte in range(256))
    tokens.update({f"\u2581{number}": NORMAL for number in range(len(tokens), vocabulary)})
    return {
        "general.architecture": "llama",
        "general.file_type": FILE_Q8_0,
        "llama.block_count": layers,
        "llama.context_length": 8192,
        "llama.embedding_length": width,
        "llama.feed_forward_length": inner,
        "llama.attention.head_count": width // HEAD_WIDTH,
        "llama.attention.head_count_kv": width // HEAD_WIDTH // HEADS_A_GROUP,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "llama.rope.freq_base": 5e5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": (STRING, tokens),
        "tokenizer.ggml.scores": (FLOAT32, [0.0] * vocabulary),
        "tokenizer.ggml.token_type": (INT32, tokens.values()),
    }


def shapes(layers, width, inner, vocabulary):
    """A row's length comes first. The order is that of Llama 3's files as converted."""
    keys = width // HEADS_A_GROUP
    layer = {
        "attn_norm": [width],
        "ffn_down": [inner, width],
        "ffn_gate": [width, inner],
        "ffn_up": [width, inner],
        "ffn_norm": [width],
        "attn_k": [width, keys],
        "attn_output": [width, width],
        "attn_q": [width, width],
        "attn_v": [width, keys],
    }
    yield "token_embd", [width, vocabulary]
    for index in range(layers):
        yield from ((f"blk.{index}.{name}", shape) for name, shape in layer.items())
    yield "output", [width, vocabulary]
    yield "output_norm", [width]


def random_blocks(random, width):
    """A matrix of these keeps the size of the vector that it multiplies."""
    blocks = np.empty(2 * PIECE_BYTES // BLOCK.itemsize, BLOCK)
    blocks["weights"] = random.integers(-127, 128, blocks["weights"].shape, np.int8)
    blocks["scale"] = math.sqrt(3 / width) / 127
    return blocks.view(np.uint8)


def pieces(shape, blocks, random):
    if len(shape) == 1:
        yield np.ones(shape, "<f4").view(np.uint8)
        return
    size = math.prod(shape) // BLOCK_WEIGHTS * BLOCK.itemsize
    for done in range(0, size, PIECE_BYTES):
        start = random.integers(PIECE_BYTES // BLOCK.itemsize) * BLOCK.itemsize
        yield blocks[start : start + min(PIECE_BYTES, size - done)]


def write(path, *dimensions):
    random = np.random.default_rng(0)
    blocks = random_blocks(random, dimensions[1])
    entries, tensors = metadata(*dimensions), dict(shapes(*dimensions))
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(entries))
    header += b"".join(encode_entry(*entry) for entry in entries.items())
    copies, end = [], 0
    for name, shape in tensors.items():
        kind = TENSOR_F32 if len(shape) == 1 else TENSOR_Q8_0
        header += encode(STRING, f"{name}.weight")
        header += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, end)
        for piece in pieces(shape, blocks, random):
            copies.append((end, piece))
            end += len(piece)
        end += -end % ALIGNMENT
    header += bytes(-len(header) % ALIGNMENT)

    # Through a mapping, as writes to one file take turns.
    file = np.memmap(path, mode="w+", shape=len(header) + end)
    file[: len(header)] = np.frombuffer(header, np.uint8)
    data = file[len(header) :]
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(lambda copy: np.copyto(data[copy[0] :][: len(copy[1])], copy[1]), copies))


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    write(sys.argv[1], *map(int, sys.argv[2:]))
