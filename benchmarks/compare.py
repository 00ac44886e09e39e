"""Time dkp's training steps against PyTorch's, and against its own at other sizes. Prints Markdown tables.

The two sides of each ratio alternate, so that the machine's drift falls on both. A ratio is the median over the rounds,
with its lowest and highest.
"""

import argparse
import json
import statistics
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Workload:
    model: str
    depth: int
    rows: int
    columns: int
    samples: int = 10
    threads: int = 2
    precision: str = "f64"
    inducing: int = 100

    def flags(self, *names: str) -> list[str]:
        shared = ("rows", "columns", "samples", "threads", "precision")
        return [f"--{name}={getattr(self, name)}" for name in (*shared, *names)]


YACHT, CONCRETE = Workload("dwp", 5, 277, 6), Workload("dwp", 5, 927, 8)
IMAGES = Workload("conv", 5, 64, 1, samples=1)
AGAINST_TORCH = [
    ("DWP Q_AB-GW, depth 5, yacht", YACHT, "abgw"),
    ("DWP Q_AB-GW, depth 5, concrete", CONCRETE, "abgw"),
    ("DIWP, depth 3, yacht", replace(YACHT, model="diwp", depth=3), "diwp"),
    ("DKM, depth 3, concrete", replace(CONCRETE, model="dkm", depth=3, samples=1), "dkm"),
    ("Convolutional DKM, f64", IMAGES, "conv"),
    ("Convolutional DKM, f32", replace(IMAGES, precision="f32"), "conv"),
    ("Deep GP, depth 3, yacht (GPyTorch)", replace(YACHT, model="dgp", depth=3), "gpytorch"),
    ("Sparse GP, concrete (GPyTorch)", replace(CONCRETE, model="gp", depth=1, samples=1), "gpytorch"),
]
AGAINST_ITSELF = [
    ("One thread over two, yacht", replace(YACHT, threads=1), YACHT),
    ("One thread over two, concrete", replace(CONCRETE, threads=1), CONCRETE),
    ("f64 over f32, concrete", CONCRETE, replace(CONCRETE, precision="f32")),
    ("Ten times the batch, concrete", replace(CONCRETE, rows=9270), CONCRETE),
    ("Depth 10 over depth 5, yacht", replace(YACHT, depth=10), YACHT),
    ("P = 500 over P = 100, concrete", replace(CONCRETE, inducing=500), CONCRETE),
]


def output(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def time_dkp(binary: str, workload: Workload) -> dict[str, float]:
    steps = 4 if workload.rows * workload.inducing > 200_000 else 40
    flags = workload.flags("model", "depth", "inducing")
    if workload.model == "conv":
        flags = [*workload.flags(), "--image-side=28", f"--spec={Path(__file__).with_name('convolutional.toml')}"]
    result: dict[str, float] = json.loads(output([binary, "benchmark", "step", f"--steps={steps}", *flags]))
    return result


def time_torch(model: str, workload: Workload) -> float:
    script = Path(__file__).with_name("time_torch.py")
    return float(output([sys.executable, "-B", str(script), model, "--steps=10", *workload.flags("depth")]))


def matmul_rate(binary: str, threads: int) -> float:
    """In GFLOP/s."""
    return float(json.loads(output([binary, "benchmark", "matmul", f"--threads={threads}"]))["gflops"])


def row(title: str, first: list[float], second: list[float], *more: str) -> None:
    ratios = [a / b for a, b in zip(first, second, strict=True)]
    ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    cells = [title, f"{statistics.median(first):.2f}", f"{statistics.median(second):.2f}", ratio, *more]
    print(f"| {' | '.join(cells)} |", flush=True)


def share(runs: list[dict[str, float]], rate: float) -> str:
    return f"{statistics.median(run['flops_per_step'] / run['ms_per_step'] for run in runs) / (1e6 * rate):.0%}"


def times(runs: list[dict[str, float]]) -> list[float]:
    return [run["ms_per_step"] for run in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the dkp to time")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["torch", "scaling"], help="print just one of the tables")
    options = parser.parse_args()
    rounds, binary = range(options.rounds), options.binary
    rates = {threads: max(matmul_rate(binary, threads) for _ in rounds) for threads in (1, 2)}
    print(f"Matrix-multiply rate in f64: {rates[1]:.0f} GFLOP/s on one thread, {rates[2]:.0f} on two.")

    if options.only != "scaling":
        print("\n| Workload | PyTorch, ms | dkp, ms | Ratio | dkp's share of that rate |\n|---|---|---|---|---|")
        for title, workload, model in AGAINST_TORCH:
            pairs = [(time_torch(model, workload), time_dkp(binary, workload)) for _ in rounds]
            runs = [ours for _, ours in pairs]
            row(title, [theirs for theirs, _ in pairs], times(runs), share(runs, rates[workload.threads]))
    if options.only != "torch":
        print("\n| Depth-5 DWP | First, ms | Second, ms | Ratio | First's share of the rate |\n|---|---|---|---|---|")
        for title, first, second in AGAINST_ITSELF:
            both = [(time_dkp(binary, first), time_dkp(binary, second)) for _ in rounds]
            runs = [run for run, _ in both]
            row(title, times(runs), times([run for _, run in both]), share(runs, rates[first.threads]))


if __name__ == "__main__":
    main()
