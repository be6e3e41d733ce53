"""Adam on a residual MLP in JAX. Run it with XLA_PYTHON_CLIENT_PREALLOCATE=false."""

import functools

import jax
import jax.numpy as jnp
import optax
from turns import time_phase, wait_for_turn

wait_for_turn()
weights = [jax.random.normal(jax.random.key(k), (4096, 4096)) / 64 for k in range(24)]
data = jax.random.normal(jax.random.key(99), (16384, 4096), jnp.bfloat16)
adam = optax.adam(1e-5)
moments = jax.block_until_ready(adam.init(weights))


def loss(weights, x):
    for w in weights:
        x = x + jnp.tanh(x @ w.astype(x.dtype)) / 8
    return jnp.mean(x.astype(jnp.float32) ** 2)


@functools.partial(jax.jit, donate_argnums=(0, 1))
def update(weights, moments, x):
    value, gradients = jax.value_and_grad(loss)(weights, x)
    changes, moments = adam.update(gradients, moments)
    return value, optax.apply_updates(weights, changes), moments


def step():
    global weights, moments
    value, weights, moments = jax.block_until_ready(update(weights, moments, data))
    return float(value)


def sizes():
    return {"used": jax.devices()[0].memory_stats()["peak_bytes_in_use"], "constant": data.nbytes}


time_phase(step, 4, 3, sizes)
