"""JAX caps its pool at a share of the card's size, so it must be told of a larger card."""

import os
import subprocess

import jax

query = ["nvidia-smi", "-i", os.environ["CUDA_VISIBLE_DEVICES"], "--query-gpu=memory.total"]
card = int(subprocess.check_output([*query, "--format=csv,noheader,nounits"])) << 20
assert int(jax.numpy.ones(8 << 20, "int32").sum()) == 8 << 20
limit = jax.devices()[0].memory_stats()["bytes_limit"]
assert limit > card, f"JAX would stop at {limit} bytes, and the card has {card}"
