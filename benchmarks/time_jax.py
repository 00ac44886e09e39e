"""Print the median milliseconds of a compiled JAX training step (forward, backward, Adam) on synthetic data.

On the processor it runs on every core. PyTorch only makes the data and the starting values.
"""

import argparse
import functools
import os
import statistics
import time

# XLA's own pool already fills the cores. OpenBLAS reads this when it is loaded.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import jax
import torch
from jax import flatten_util

import jax_images
import jax_models
from time_torch import CLASSES, IMAGE_SIDE, INDUCING, WARM_UP, synthetic_table
from torch_images import Classifier
from torch_models import Regressor

COMPILER_OPTIONS = {"cpu": {"xla_cpu_prefer_vector_width": 512}, "cuda": {}}


def parameters_of(module: torch.nn.Module) -> jax_models.Tree:
    tree = {name: value.detach().numpy() for name, value in module.named_parameters(recurse=False)}
    tree |= {name: parameters_of(child) for name, child in module.named_children()}
    return list(tree.values()) if isinstance(module, torch.nn.ModuleList | torch.nn.ParameterList) else tree


def problem(options: argparse.Namespace) -> tuple[jax_models.Objective, torch.nn.Module, torch.Tensor, torch.Tensor]:
    """The objective, the module with its starting values, the inputs and the targets."""
    # In both, the first call starts a DKM's layers at their kernels.
    if options.model == "conv":
        images = torch.randn(options.rows, options.columns, IMAGE_SIDE, IMAGE_SIDE)
        labels = torch.randint(CLASSES, (options.rows,))
        classifier = Classifier(options.columns, CLASSES, options.widening)
        classifier.objective(images, labels)
        return jax_images.objective, classifier, images.permute(0, 2, 3, 1), labels
    x, y = synthetic_table(options.rows, options.columns)
    regressor = Regressor(options.model, options.depth, x, y, INDUCING)
    regressor(x, 1)
    return functools.partial(jax_models.elbo_per_row, options.model, options.samples), regressor, x, y


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["abgw", "dkm", "conv"])
    parser.add_argument("--precision", choices=["f64", "f32", "tf32"], default="f64")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--widening", type=int, default=1, help="multiplies the inducing points of conv")
    for name in ["rows", "columns", "samples", "steps"]:
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--depth", type=int, default=1, help="not used by conv, whose layers are fixed")
    options = parser.parse_args()
    jax.config.update("jax_platforms", options.device)
    jax.config.update("jax_enable_x64", options.precision == "f64")
    jax.config.update("jax_default_matmul_precision", "tensorfloat32" if options.precision == "tf32" else "highest")
    torch.set_default_dtype(torch.float64 if options.precision == "f64" else torch.float32)
    torch.manual_seed(0)

    objective, module, x, y = problem(options)
    flat, unravel = flatten_util.ravel_pytree(parameters_of(module))
    state = jax_models.Adam(flat, 0 * flat, 0 * flat)
    data = jax.device_put((x.numpy(), y.numpy()))
    jitted = jax.jit(jax_models.step, static_argnums=(0, 1), donate_argnums=2)
    step = jitted.lower(objective, unravel, state, 1, *data).compile(COMPILER_OPTIONS[options.device])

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
