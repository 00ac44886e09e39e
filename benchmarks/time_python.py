"""Times the Python package against the command, and a kernel that is written in Python against the built-in one.

Usage: time_python.py BINARY [ROUNDS], in an environment that has the package.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import dkp
import numpy as np

ROWS, COLUMNS = 1_000, 10


@dkp.kernel
def matern(pair: dkp.Pair, cx: dkp.Context) -> dkp.Var:
    r = 5**0.5 * pair.distance() / cx.positive("lengthscale", 1.0)
    return cx.positive("variance", 1.0) * (1 + r + r**2 / 3) * (-r).exp()


@dkp.kernel
def matern_with_slope(pair: dkp.Pair, cx: dkp.Context) -> dkp.Var:
    """The built-in kernel's own formula."""
    squared = pair.sq_dist() * (5 / cx.positive("lengthscale", 1.0) ** 2)
    r = squared.sqrt()
    decay = (-r).exp()
    return squared.with_slope((squared / 3 + (r + 1)) * decay, (r + 1) * decay / -6) * cx.positive("variance", 1.0)


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def compare(title: str, ours: Callable[[], object], other: Callable[[], object], rounds: int) -> None:
    pairs = [(seconds(ours), seconds(other)) for _ in range(rounds)]
    first, second = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratios = [one / two for one, two in pairs]
    ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    print(f"| {title} | {first:.1f} s | {second:.1f} s | {ratio} |", flush=True)


def main() -> None:
    binary, rounds = str(Path(sys.argv[1]).resolve()), int(sys.argv[2]) if len(sys.argv) > 2 else 7
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (ROWS, COLUMNS))
    y = np.sin(x[:, 0] * x[:, 1]) + 0.5 * x[:, 2] + 0.1 * random.normal(size=ROWS)

    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "table.csv", np.column_stack([x, y]), delimiter=",")

        def by_command() -> None:
            for line in (f"fit table.csv --target {COLUMNS + 1} -o model.dkp", "predict model.dkp table.csv"):
                subprocess.run([binary, *line.split()], cwd=folder, check=True, capture_output=True)

        def in_python() -> None:
            dkp.Regressor().fit(x, y).predict(x, return_std=True)

        compare("The package, and the command", in_python, by_command, rounds)

    def fit_with(kernel: object) -> Callable[[], object]:
        return lambda: dkp.Regressor("dwp", plain=True, depth=3, steps=200, kernel=kernel).fit(x, y)

    for title, kernel in (("A Matérn kernel in Python", matern), ("The same with its slope", matern_with_slope)):
        compare(f"{title}, and the built-in one", fit_with(kernel), fit_with(dkp.Matern()), rounds)


if __name__ == "__main__":
    main()
