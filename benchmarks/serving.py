"""Times the default model of a large table from Python: its fit, one row from the loaded model, and many rows.

Usage: serving.py [ROWS], in an environment that has the package.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import dkp
import numpy as np
from numpy.typing import NDArray

SINGLE_ROWS, BULK_ROWS = 500, 20_000
Matrix: TypeAlias = NDArray[np.float64]


def friedman(x: Matrix) -> Matrix:
    """A smooth function, of which a summary leaves next to nothing for the neighbours."""
    return np.asarray(10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4])


def rough(x: Matrix) -> Matrix:
    """Waves of all lengths on a map, for which every prediction needs its neighbours."""
    random = np.random.default_rng(1)
    waves = zip(6 * random.standard_cauchy((300, 2)), random.uniform(0, 7, 300), strict=True)
    return np.asarray(sum(np.cos(x @ wave + phase) for wave, phase in waves) / 12)


def measure(function: Callable[[Matrix], Matrix], rows: int, columns: int, noise: float) -> None:
    random = np.random.default_rng(0)
    x, new = random.random((rows, columns)), random.random((BULK_ROWS + SINGLE_ROWS, columns))
    start = time.perf_counter()
    fitted = dkp.Regressor().fit(x, function(x) + noise * random.normal(size=rows))
    fitting = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        fitted.save(Path(folder) / "model.dkp")
        model = dkp.load(Path(folder) / "model.dkp")

    def seconds(part: Matrix) -> float:
        start = time.perf_counter()
        model.predict(part, return_std=True)
        return time.perf_counter() - start

    single = sorted(seconds(row[None]) for row in new[BULK_ROWS:])
    usual, slow = 1e3 * statistics.median(single), 1e3 * single[SINGLE_ROWS * 99 // 100]
    rate = BULK_ROWS / seconds(new[:BULK_ROWS])
    error = np.sqrt(np.mean((model.predict(new[:1_000]) - function(new[:1_000])) ** 2))
    print(f"| {function.__name__} | {fitting:.0f} s | {error:.3f} | {usual:.1f} ms | {slow:.1f} ms | {rate:,.0f} |")


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
    print("| Table | Fit | RMSE against the truth | One row: median | 99th percentile | Rows a second in bulk |")
    measure(friedman, rows, columns=10, noise=1.0)
    measure(rough, rows, columns=2, noise=0.1)


if __name__ == "__main__":
    main()
