"""Print the median milliseconds of a PyTorch training step (forward, backward, Adam) on synthetic data."""

import argparse
import functools
import statistics
import time

import torch

from torch_images import Classifier
from torch_models import Regressor

INDUCING = 100
IMAGE_SIDE = 28
CLASSES = 10
WARM_UP = 3


def synthetic_table(rows: int, columns: int) -> tuple[torch.Tensor, torch.Tensor]:
    x = torch.randn(rows, columns)
    return x, x.sum(1, keepdim=True).sin()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["abgw", "diwp", "dkm", "conv", "gpytorch"])
    parser.add_argument("--precision", choices=["f64", "f32", "tf32"], required=True)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--widening", type=int, default=1, help="multiplies the inducing points of conv")
    for name in ["rows", "columns", "samples", "steps"]:
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--depth", type=int, default=1, help="not used by conv, whose layers are fixed")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.set_default_dtype(torch.float64 if options.precision == "f64" else torch.float32)
    torch.set_default_device(options.device)
    # Convolutions on a GPU keep PyTorch's default, which allows TF32 even in f32.
    torch.set_float32_matmul_precision("high" if options.precision == "tf32" else "highest")
    torch.manual_seed(0)
    torch.distributions.Distribution.set_default_validate_args(False)

    x, y = synthetic_table(options.rows, options.columns)
    if options.model == "gpytorch":
        # GPyTorch decorates its conjugate-gradient solver, unused at these sizes, with what newer PyTorch has removed.
        if not hasattr(torch.jit, "script"):
            torch.jit.script = lambda function: function
        import gpytorch_models

        module, objective = gpytorch_models.objective(options.depth, x, y, INDUCING, options.samples)
    elif options.model == "conv":
        images = torch.randn(options.rows, options.columns, IMAGE_SIDE, IMAGE_SIDE)
        module = Classifier(options.columns, CLASSES, options.widening)
        objective = functools.partial(module.objective, images, torch.randint(CLASSES, (options.rows,)))
    else:
        module = Regressor(options.model, options.depth, x, y, INDUCING)
        objective = functools.partial(module.objective, x, y, options.rows, options.samples)

    is_on_card = options.device == "cuda"
    optimiser, seconds = torch.optim.Adam(module.parameters(), 1e-2, fused=is_on_card or None), []
    for _ in range(WARM_UP + options.steps):
        start = time.perf_counter()
        optimiser.zero_grad()
        (-objective()).backward()
        optimiser.step()
        if is_on_card:
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    print(1e3 * statistics.median(seconds[WARM_UP:]))


if __name__ == "__main__":
    main()
