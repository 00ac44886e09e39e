"""Times a step on one MPI rank and on two, with a thread each, and gives the bytes that a rank sends.

Usage: ranks.py BINARY [ROUNDS], for a binary with the `mpi` feature.
"""

import json
import random
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

IMAGES, SIDE = 256, 28
ROWS, COLUMNS = 927, 8
SPEC = Path(__file__).resolve().with_name("convolutional.toml")
TABLE_FLAGS = "--target=9 --model=dwp --plain --depth=5 --inducing=100 --samples=10 --batch=927 --steps=40"
WORKLOADS = {
    "DWP, depth 5": ["table.csv", *TABLE_FLAGS.split()],
    "Convolutional DKM": ["images", "--labels=labels", f"--spec={SPEC}", "--batch=256", "--precision=f32", "--steps=8"],
}


def write_data(folder: Path) -> None:
    """A step's time does not depend on the values, so they are random."""
    rows = (",".join(str(random.gauss()) for _ in range(COLUMNS + 1)) for _ in range(ROWS))
    (folder / "table.csv").write_text("\n".join(rows))
    (folder / "images").write_bytes(struct.pack(">4I", 0x803, IMAGES, SIDE, SIDE) + random.randbytes(IMAGES * SIDE**2))
    (folder / "labels").write_bytes(struct.pack(">2I", 0x801, IMAGES) + bytes(image % 10 for image in range(IMAGES)))


def milliseconds(binary: Path, ranks: int, flags: list[str], folder: Path) -> float:
    command = ["mpirun", "-n", str(ranks), str(binary), "fit", *flags, "--mpi", "--threads=1", "--json", "-o", "model"]
    result = json.loads(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)
    return float(1000 * result["seconds"] / result["steps"])


def parameter_bytes(model: Path) -> int:
    """All of a safetensors file but its header."""
    contents = model.read_bytes()
    return len(contents) - 8 - int.from_bytes(contents[:8], "little")


def main() -> None:
    binary, rounds = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if len(sys.argv) > 2 else 5
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_data(folder)
        for title, flags in WORKLOADS.items():
            pairs = [[milliseconds(binary, ranks, flags, folder) for ranks in (1, 2)] for _ in range(rounds)]
            one, two = (statistics.median(times) for times in zip(*pairs, strict=True))
            ratios = [first / second for first, second in pairs]
            ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            print(f"| {title} | {parameter_bytes(folder / 'model') / 1e6:.2f} MB | {one:.0f} | {two:.0f} | {ratio} |")


if __name__ == "__main__":
    main()
