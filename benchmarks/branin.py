"""Minimises the Branin function with `dkp suggest`, from 10 random runs and 30 suggested ones, on ten seeds.

Usage: branin.py BINARY [BATCH] [FIRST_SEED] [SEEDS]
"""

import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

MINIMUM = 0.397887
RANDOM_RUNS = 10
SUGGESTED_RUNS = 30
CLOSE_ENOUGH = 0.1


def branin(a: float, b: float) -> float:
    valley = b - 5.1 * a * a / (4 * math.pi**2) + 5 * a / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(a) + 10


def gap(binary: str, batch: int, seed: int, folder: Path) -> float:
    """How far the best of a seed's runs is above the minimum."""

    def dkp(line: str) -> str:
        return subprocess.run([binary, *line.split()], cwd=folder, check=True, capture_output=True, text=True).stdout

    generator = random.Random(seed)
    runs = [(generator.uniform(-5, 10), generator.uniform(0, 15)) for _ in range(RANDOM_RUNS)]
    while len(runs) < RANDOM_RUNS + SUGGESTED_RUNS:
        (folder / "runs.csv").write_text("a,b,y\n" + "".join(f"{a},{b},{branin(a, b)}\n" for a, b in runs))
        dkp("fit runs.csv --target y -o model.dkp")
        for line in dkp(f"suggest model.dkp --minimise --count {batch}").splitlines()[1:]:
            a, b, *_ = map(float, line.split(","))
            runs.append((a, b))
    return min(branin(a, b) for a, b in runs[: RANDOM_RUNS + SUGGESTED_RUNS]) - MINIMUM


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    given = [int(text) for text in sys.argv[2:]]
    batch, first, count = given + [1, 0, 10][len(given) :]
    close = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            found = gap(binary, batch, seed, Path(folder))
            close += found <= CLOSE_ENOUGH
            print(f"seed {seed}: {found:.4f} above the minimum", flush=True)
    print(f"{close} of {count} are within {CLOSE_ENOUGH}")


if __name__ == "__main__":
    main()
