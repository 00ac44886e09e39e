"""Runs `dkp suggest` and BoTorch's standard loop on three problems, from the same starts, with the same noise.

Usage: campaigns.py BINARY [--seeds 10] [--first 0] [--methods dkp,botorch] [PROBLEM ...]

`dkp` is one command a round, and `dkp-fit` is a table's default model followed by `suggest`. A score is how far the
noise-free value of the runs falls short of the best possible, so lower is better. Each method has one thread, and a
round's time is the processor time of fitting and choosing. Ours includes starting the command, and BoTorch's leaves out
its imports. It needs `botorch` and `pandas`; BoTorch 0.18 runs with PyTorch 2.9, and not with 2.16.
"""

import argparse
import io
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
BATCH = 3
ROUNDS = 12

HARTMANN_HEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])
HARTMANN_RATES = np.array(
    [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def hartmann(x: Floats) -> Floats:
    squares = (HARTMANN_RATES * (x[:, np.newaxis] - HARTMANN_CENTRES) ** 2).sum(axis=2)
    return np.asarray(-np.exp(-squares) @ HARTMANN_HEIGHTS)[:, np.newaxis]


def gramacy(x: Floats) -> Floats:
    """A sum to minimise, and two outcomes that must be at most zero (Gramacy et al., 2016)."""
    a, b = x.T
    return np.stack([a + b, 1.5 - a - 2 * b - 0.5 * np.sin(2 * np.pi * (a * a - 2 * b)), a * a + b * b - 1.5], axis=1)


def branin_currin(x: Floats) -> Floats:
    a, b = x.T
    u, v = 15 * a - 5, 15 * b
    branin = (v - 5.1 * u * u / (4 * np.pi**2) + 5 * u / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(u) + 10
    ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    return np.stack([branin, (1 - np.exp(-1 / (2 * np.maximum(b, 1e-12)))) * ratio], axis=1)


def hypervolume(y: Floats, corner: tuple[float, float]) -> float:
    area, lowest = 0.0, corner[1]
    for first, second in sorted(map(tuple, y)):
        if first < corner[0] and second < lowest:
            area, lowest = area + (corner[0] - first) * (lowest - second), second
    return area


@dataclass(frozen=True)
class Problem:
    """Its inputs lie in the unit cube. Its first outcomes are minimised, and any others must be at most zero."""

    inputs: int
    objectives: int
    outcomes: Callable[[Floats], Floats]
    noise: tuple[float, ...]
    shortfall: Callable[[Floats], float]
    # The worst values of interest, where there are two objectives. Both methods are told of them.
    corner: tuple[float, float] | None = None


PROBLEMS = {
    "hartmann": Problem(6, 1, hartmann, (0.1,), lambda y: y.min() + 3.32237),
    "constrained": Problem(
        2, 1, gramacy, (0.02,) * 3, lambda y: y[(y[:, 1:] <= 0).all(axis=1), 0].min(initial=2) - 0.5998
    ),
    "two-objectives": Problem(2, 2, branin_currin, (1.5, 0.06), lambda y: 59.36 - hypervolume(y, (18, 6)), (18, 6)),
}

Method: TypeAlias = Callable[[Problem, Floats, Floats, int], Floats]


def ours(binary: str, fits_apart: bool) -> Method:
    def suggest(problem: Problem, x: Floats, y: Floats, seed: int) -> Floats:
        inputs, goals = [f"x{index}" for index in range(x.shape[1])], [f"y{index}" for index in range(y.shape[1])]
        aims = [f'{{ aim = "minimise", at_most = {most} }}' for most in problem.corner or []] or ['"minimise"']
        aims += ["{ at_most = 0 }"] * (len(goals) - len(aims))
        lines = ["[inputs]", *(f"{name} = {{ from = 0, to = 1 }}" for name in inputs), "[goals]"]
        lines += [f"{name} = {aim}" for name, aim in zip(goals, aims, strict=True)]
        with tempfile.TemporaryDirectory() as folder:

            def dkp(line: str) -> str:
                command = [binary, *line.split(), "--threads", "1", "--seed", str(seed)]
                return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout

            Path(folder, "space.toml").write_text("\n".join(lines))
            pandas.DataFrame(np.hstack([x, y]), columns=inputs + goals).to_csv(Path(folder, "runs.csv"), index=False)
            if fits_apart:
                dkp(f"fit runs.csv --target {','.join(goals)} -o model.dkp")
            text = dkp(f"suggest {'model.dkp' if fits_apart else '--runs runs.csv'} --space space.toml --count {BATCH}")
        return np.asarray(pandas.read_csv(io.StringIO(text))[inputs], dtype=np.float64)

    return suggest


def botorch() -> Method:
    """Default models and acquisition functions, with the restarts and the raw samples of BoTorch's tutorials."""
    import torch
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
    from botorch.acquisition.objective import GenericMCObjective
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.set_num_threads(1)
    warnings.simplefilter("ignore")

    def suggest(problem: Problem, x: Floats, y: Floats, seed: int) -> Floats:
        torch.manual_seed(seed + 1000 * len(x))
        inputs, model = torch.tensor(x), SingleTaskGP(torch.tensor(x), -torch.tensor(y))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        if problem.corner:
            corner = [-most for most in problem.corner]
            worth = qLogNoisyExpectedHypervolumeImprovement(model, corner, inputs, prune_baseline=True)
        else:
            limits = [lambda draws, at=at: -draws[..., at] for at in range(1, y.shape[1])]
            first = GenericMCObjective(lambda draws, X=None: draws[..., 0])
            worth = qLogNoisyExpectedImprovement(model, inputs, objective=first, constraints=limits or None)
        bounds = torch.tensor([[0.0] * x.shape[1], [1.0] * x.shape[1]], dtype=torch.float64)
        found, _ = optimize_acqf(
            worth, bounds, BATCH, num_restarts=10, raw_samples=512, sequential=bool(problem.corner)
        )
        return np.asarray(found.numpy())

    return suggest


def processor_seconds() -> float:
    """Those of this process and of its commands so far."""
    return sum(os.times()[:4])


def run(problem: Problem, method: Method, seed: int) -> tuple[float, float]:
    """The shortfall of one campaign, and the mean seconds of its rounds."""
    generator = np.random.default_rng(seed)
    x = generator.random((2 * problem.inputs + 2, problem.inputs))
    noise = generator.normal(size=(len(x) + BATCH * ROUNDS, len(problem.noise))) * problem.noise
    started = processor_seconds()
    for _ in range(ROUNDS):
        x = np.vstack([x, method(problem, x, problem.outcomes(x) + noise[: len(x)], seed)])
    return float(problem.shortfall(problem.outcomes(x))), (processor_seconds() - started) / ROUNDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--methods", default="dkp,botorch")
    options = parser.parse_intermixed_args()
    print("problem method median quartiles seconds-a-round")
    for problem in options.problems:
        for name in options.methods.split(","):
            method = botorch() if name == "botorch" else ours(options.binary, fits_apart=name == "dkp-fit")
            seeds = range(options.first, options.first + options.seeds)
            shortfalls, seconds = zip(*(run(PROBLEMS[problem], method, seed) for seed in seeds), strict=True)
            low, middle, high = np.quantile(shortfalls, [0.25, 0.5, 0.75])
            print(f"{problem} {name} {middle:.4f} {low:.4f}-{high:.4f} {np.mean(seconds):.3f}", flush=True)


if __name__ == "__main__":
    main()
