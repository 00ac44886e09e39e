"""Time a whole default fit on one thread and on two, in turn. Prints a row of a Markdown table."""

import argparse
import functools
import tempfile
import time
from pathlib import Path

from compare import Timing, alternate, output, print_row, spread


def time_fit(command: list[str], threads: int) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        output([*command, f"--threads={threads}", "-o", str(Path(folder) / "model.dkp")])
        return {"seconds": time.perf_counter() - start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the dkp to time")
    parser.add_argument("table", type=Path)
    parser.add_argument("--target", default="target")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    command = [options.binary, "fit", str(options.table), f"--target={options.target}"]
    pairs = alternate(options.rounds, *(functools.partial(time_fit, command, threads) for threads in (1, 2)))
    one, two = ([timing["seconds"] for timing in side] for side in zip(*pairs, strict=True))
    print_row(options.table.name, spread(one), spread(two), spread([a / b for a, b in zip(one, two, strict=True)]))


if __name__ == "__main__":
    main()
