"""Time dkp's training steps against JAX's, PyTorch's, an earlier dkp's and its own. Prints Markdown tables.

The two sides of each ratio alternate, so that the machine's drift falls on both. A ratio is the median over the rounds,
with its lowest and highest.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).parent
EVERY_CORE = 0
USAGE_ERROR = 2
# Each of the libraries that JAX computes with has its own switch.
AVX2_ALONE = {"XLA_FLAGS": "--xla_cpu_max_isa=AVX2", "OPENBLAS_CORETYPE": "Haswell", "ONEDNN_MAX_CPU_ISA": "AVX2"}

# What `dkp benchmark step` prints.
Timing = dict[str, float]


@dataclass(frozen=True)
class Workload:
    """The flags of `dkp benchmark step`. `None` leaves a choice to dkp."""

    model: str | None
    depth: int | None
    rows: int
    columns: int
    samples: int | None = 10
    threads: int = 2
    precision: str | None = "f64"
    inducing: int | None = 100
    steps: int = 40
    other_flags: tuple[str, ...] = ()

    def flags(self, *names: str) -> list[str]:
        values = {name: getattr(self, name) for name in ("rows", "columns", "depth", "samples", *names)}
        return [f"--{name}={value}" for name, value in values.items() if value is not None]


YACHT = Workload("dwp", 5, 277, 6)
CONCRETE = Workload("dwp", 5, 927, 8)
DKM = replace(CONCRETE, model="dkm", depth=3, samples=1, steps=200)
IMAGE_FLAGS = ("--image-side=28", f"--spec={HERE / 'convolutional.toml'}")
IMAGES = Workload(None, None, 64, 1, samples=1, inducing=None, other_flags=IMAGE_FLAGS)
DEFAULTS = Workload("dwp", None, 10_000, 8, samples=None, inducing=None, other_flags=("--defaults",))
CORA_FLAGS = ("--defaults", "--edges=5278", "--labelled=140")
CORA = replace(DEFAULTS, model=None, rows=2708, columns=1433, precision="f32", steps=10, other_flags=CORA_FLAGS)
FULL_RANK = Workload("gp", None, 2000, 8, samples=None, inducing=None, steps=3, other_flags=("--full-rank",))

# Each with the name that the peer's script has for the model.
AGAINST_JAX = [
    ("DWP Q_AB-GW, depth 5, yacht", YACHT, "abgw"),
    ("DWP Q_AB-GW, depth 5, concrete", CONCRETE, "abgw"),
    ("DKM, depth 3, concrete", DKM, "dkm"),
]
AGAINST_TORCH = [
    *AGAINST_JAX,
    ("DIWP, depth 3, yacht", replace(YACHT, model="diwp", depth=3), "diwp"),
    ("Convolutional DKM, f64", IMAGES, "conv"),
    ("Convolutional DKM, f32", replace(IMAGES, precision="f32"), "conv"),
    ("Deep GP, depth 3, yacht", replace(YACHT, model="dgp", depth=3), "gpytorch"),
    ("Sparse GP, concrete", replace(CONCRETE, model="gp", depth=1, samples=1), "gpytorch"),
]
# Each with the workload that it is compared with.
SCALING = [
    ("One thread, yacht", replace(YACHT, threads=1), YACHT),
    ("One thread, concrete", replace(CONCRETE, threads=1), CONCRETE),
    ("f32, concrete", replace(CONCRETE, precision="f32"), CONCRETE),
    ("Ten times the batch, concrete", replace(CONCRETE, rows=9270, steps=4), CONCRETE),
    ("Depth 10, yacht", replace(YACHT, depth=10), YACHT),
    ("P = 500, concrete", replace(CONCRETE, inducing=500, steps=4), CONCRETE),
]
THREADS = [
    ("Default model, a graph of Cora's shape", CORA),
    ("Full-rank GP, 2,000 rows", FULL_RANK),
    ("The `dwp` preset, 10,000 rows", DEFAULTS),
]


class UnknownFlag(Exception):
    """The command is one that this program does not understand."""


def output(command: list[str]) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == USAGE_ERROR and "unexpected argument" in result.stderr:
        raise UnknownFlag(result.stderr)
    if result.returncode != 0:
        raise SystemExit(f"`{' '.join(command)}` failed:\n{result.stderr}")
    return result.stdout


def time_dkp(binary: str, workload: Workload, *more_flags: str) -> Timing:
    flags = workload.flags("model", "inducing", "threads", "precision", "steps")
    timing: Timing = json.loads(output([binary, "benchmark", "step", *flags, *workload.other_flags, *more_flags]))
    return timing


def time_peer(script: str, model: str, flags: list[str]) -> Timing:
    return {"ms_per_step": float(output([sys.executable, "-B", str(HERE / script), model, *flags]))}


@functools.cache
def matmul_rate(binary: str, threads: int) -> float:
    """The best of several runs, in GFLOP/s."""
    command = [binary, "benchmark", "matmul", f"--threads={threads}"]
    return max(float(json.loads(output(command))["gflops"]) for _ in range(5))


def alternate(rounds: int, first: Callable[[], Timing], second: Callable[[], Timing]) -> list[tuple[Timing, Timing]]:
    return [(first(), second()) for _ in range(rounds)]


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def compared(pairs: list[tuple[Timing, Timing]]) -> list[str]:
    """The first side's time, the second's, and the first over the second."""
    times = [(first["ms_per_step"], second["ms_per_step"]) for first, second in pairs]
    medians = [f"{statistics.median(side):.2f}" for side in zip(*times, strict=True)]
    return [*medians, spread([first / second for first, second in times])]


def share_of_rate(binary: str, workload: Workload, timings: list[Timing]) -> str:
    gigaflops = statistics.median(timing["flops_per_step"] / timing["ms_per_step"] / 1e6 for timing in timings)
    return f"{gigaflops / matmul_rate(binary, workload.threads):.0%}"


def print_against_peer(binary: str, rounds: int, title: str, workload: Workload, peer: Callable[[], Timing]) -> None:
    pairs = alternate(rounds, peer, functools.partial(time_dkp, binary, workload))
    print_row(title, *compared(pairs), share_of_rate(binary, workload, [ours for _, ours in pairs]))


def jax_table(binary: str, rounds: int) -> None:
    """XLA takes every core, so dkp does too. JAX is in f64, and dkp in its default precision and then in f64."""
    print_header("Workload", "JAX, ms", "dkp, ms", "Ratio", "dkp in f64, ms", "Ratio")
    narrowing = ["--avx2"] if AVX2_ALONE.items() <= os.environ.items() else []
    for title, workload, model in AGAINST_JAX:
        ours = [replace(workload, threads=EVERY_CORE, precision=precision) for precision in (None, "f64")]
        by_default, in_double = [], []
        for _ in range(rounds):
            peer = time_peer("time_jax.py", model, [f"--steps={workload.steps}", *workload.flags()])
            by_default.append((peer, time_dkp(binary, ours[0], *narrowing)))
            in_double.append((peer, time_dkp(binary, ours[1], *narrowing)))
        print_row(title, *compared(by_default), *compared(in_double)[1:])


def torch_table(binary: str, rounds: int) -> None:
    print_header("Workload", "PyTorch, ms", "dkp, ms", "Ratio", "dkp's share of that rate")
    for title, workload, model in AGAINST_TORCH:
        flags = ["--steps=10", *workload.flags("threads", "precision")]
        peer = functools.partial(time_peer, "time_torch.py", model, flags)
        print_against_peer(binary, rounds, f"{title} (GPyTorch)" if model == "gpytorch" else title, workload, peer)


def scaling_table(binary: str, rounds: int) -> None:
    print_header("Change to the depth-5 DWP", "Changed, ms", "Unchanged, ms", "Ratio", "Changed: share of that rate")
    for title, changed, unchanged in SCALING:
        sides = [functools.partial(time_dkp, binary, workload) for workload in (changed, unchanged)]
        pairs = alternate(rounds, *sides)
        print_row(title, *compared(pairs), share_of_rate(binary, changed, [timing for timing, _ in pairs]))


def threads_table(binary: str, rounds: int) -> None:
    print_header("Workload", "One thread, ms", "Two threads, ms", "Ratio", "Work over critical path")
    for title, workload in THREADS:
        sides = [functools.partial(time_dkp, binary, replace(workload, threads=threads)) for threads in (1, 2)]
        pairs = alternate(rounds, *sides)
        # Profiling costs a little, so these runs are apart from the timed ones.
        profiles = [time_dkp(binary, workload, "--profile") for _ in range(rounds)]
        print_row(title, *compared(pairs), spread([run["work_ms"] / run["critical_path_ms"] for run in profiles]))


def release_table(binary: str, rounds: int, release: str) -> None:
    print_header("Workload", "Earlier dkp, ms", "This dkp, ms", "Ratio")
    workloads = [(title, workload) for title, workload, _ in AGAINST_TORCH]
    workloads += [(f"Depth-5 DWP: {title}", workload) for title, workload, _ in SCALING]
    for title, workload in [*workloads, *THREADS]:
        sides = [functools.partial(time_dkp, program, workload) for program in (release, binary)]
        try:
            print_row(title, *compared(alternate(rounds, *sides)))
        except UnknownFlag:
            print_row(title, "has no such benchmark", "", "")


def main() -> None:
    tables = {"jax": jax_table, "torch": torch_table, "scaling": scaling_table, "threads": threads_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the dkp to time")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=[*tables, "release"], help="print just one of the tables")
    parser.add_argument("--release", metavar="BINARY", help="an earlier dkp, to time every workload against")
    parser.add_argument("--avx2", action="store_true", help="keep JAX's table to AVX2, on both sides")
    options = parser.parse_args()
    if options.avx2 and options.only != "jax":
        parser.error("--avx2 needs --only jax")
    os.environ.update(AVX2_ALONE if options.avx2 else {})
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.only == "release" and not options.release:
        parser.error("--only release needs --release BINARY")

    if options.only not in ("jax", "threads", "release"):
        one, two = (matmul_rate(options.binary, threads) for threads in (1, 2))
        print(f"Matrix-multiply rate in f64: {one:.0f} GFLOP/s on one thread, {two:.0f} on two.")
    for name, table in tables.items():
        if options.only in (None, name):
            table(options.binary, options.rounds)
    if options.release and options.only in (None, "release"):
        release_table(options.binary, options.rounds, options.release)


if __name__ == "__main__":
    main()
