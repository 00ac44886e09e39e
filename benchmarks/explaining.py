"""Times `dkp predict --explain` on a table with 20 columns: each further row, and a whole command for one.

Usage: explaining.py BINARY [ROWS ...]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

COLUMNS = 20
REPEATS = 3
FURTHER_ROWS = 8


def seconds(binary: str, rows: int, folder: Path) -> tuple[float, float]:
    """The time that each further row takes, and that of a command that explains one row."""
    generator = np.random.default_rng(0)
    x = generator.random((rows + 1 + FURTHER_ROWS, COLUMNS))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:] @ np.linspace(5, 0, COLUMNS - 3)
    table = np.column_stack([x, y + generator.normal(size=len(x))])
    header = ",".join([*(f"x{column}" for column in range(COLUMNS)), "y"])
    for name, part in [("train.csv", table[:rows]), ("one.csv", table[-1:]), ("more.csv", table[rows:])]:
        np.savetxt(folder / name, part, delimiter=",", header=header, comments="")

    def timed(line: str) -> float:
        start = time.perf_counter()
        subprocess.run([binary, *line.split()], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start

    timed("fit train.csv --target y -o model.dkp")
    one, more = (
        statistics.median(timed(f"predict model.dkp {name}.csv --explain") for _ in range(REPEATS))
        for name in ["one", "more"]
    )
    return (more - one) / FURTHER_ROWS, one


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    for rows in [int(text) for text in sys.argv[2:]] or [300, 1_000, 3_000, 20_000]:
        with tempfile.TemporaryDirectory() as folder:
            each, whole = seconds(binary, rows, Path(folder))
        print(f"{rows} training rows: {each:.2f} s a row, and {whole:.2f} s for a command that explains one")


if __name__ == "__main__":
    main()
