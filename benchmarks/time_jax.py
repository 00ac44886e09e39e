"""Print the median milliseconds of a compiled JAX training step (forward, backward, Adam) on synthetic data.

It runs in double precision on every core. PyTorch only makes the data and the starting values.
"""

import argparse
import os
import statistics
import time

# XLA's own pool already fills the cores. OpenBLAS reads this when it is loaded.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import jax
import torch
from jax import flatten_util

import jax_models
from time_torch import INDUCING, WARM_UP, synthetic_table
from torch_models import Regressor

COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512}


def parameters_of(module: torch.nn.Module) -> jax_models.Tree:
    tree = {name: value.detach().numpy() for name, value in module.named_parameters(recurse=False)}
    tree |= {name: parameters_of(child) for name, child in module.named_children()}
    return list(tree.values()) if isinstance(module, torch.nn.ModuleList) else tree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["abgw", "dkm"])
    for name in ["depth", "rows", "columns", "samples", "steps"]:
        parser.add_argument(f"--{name}", type=int, required=True)
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)

    x, y = synthetic_table(options.rows, options.columns)
    regressor = Regressor(options.model, options.depth, x, y, INDUCING)
    regressor(x, 1)  # The first call starts a DKM's layers at their kernels.
    flat, unravel = flatten_util.ravel_pytree(parameters_of(regressor))
    state = jax_models.Adam(flat, 0 * flat, 0 * flat)
    data = jax.device_put((x.numpy(), y.numpy()))
    jitted = jax.jit(jax_models.step, static_argnums=(0, 1, 2), donate_argnums=3)
    step = jitted.lower(options.model, options.samples, unravel, state, 1, *data).compile(COMPILER_OPTIONS)

    seconds = []
    for count in range(1, 1 + WARM_UP + options.steps):
        start = time.perf_counter()
        state, elbo = jax.block_until_ready(step(state, count, *data))
        seconds.append(time.perf_counter() - start)
    if not jax.numpy.isfinite(elbo):
        raise SystemExit("the ELBO is not finite, so these times are not those of a working model")
    print(1e3 * statistics.median(seconds[WARM_UP:]))


if __name__ == "__main__":
    main()
