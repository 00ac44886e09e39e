"""Time the depth-5 DWP's quick run to near the published ELBO, against compiled JAX's published 20,000 steps.

JAX's time is extrapolated from 200 steps on synthetic rows of the same shape. Prints a Markdown table.
"""

import argparse
import json
from pathlib import Path

from compare import output, print_header, print_row, time_peer

PUBLISHED_STEPS = 20_000
TIMED_STEPS = 200
# The rows in a step of the published protocol, the inputs, and the ELBO of Ober, Anson, Milsom and Aitchison (2023).
SETS = {"concrete": (927, 8, -0.45), "kin8nm": (512, 8, -0.11), "protein": (512, 9, -1.00)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the dkp to time")
    parser.add_argument("folder", type=Path, help="has a folder for each set, as `dkp benchmark uci` reads them")
    parser.add_argument("--split", type=int, default=0)
    options = parser.parse_args()

    print_header("Set", "Published ELBO", "dkp's ELBO", "dkp, s", "JAX, s", "Share of JAX's time")
    for name, (rows, columns, published) in SETS.items():
        shape = [f"--rows={rows}", f"--columns={columns}", "--depth=5", "--samples=10", f"--steps={TIMED_STEPS}"]
        theirs = time_peer("time_jax.py", "abgw", shape)["ms_per_step"] * PUBLISHED_STEPS / 1e3
        flags = ["--quick", "--depth=5", f"--splits={options.split}", "--json"]
        ours = json.loads(output([options.binary, "benchmark", "uci", str(options.folder / name), *flags]))
        times = [f"{ours['seconds']:.0f}", f"{theirs:.0f}", f"{ours['seconds'] / theirs:.3f}"]
        print_row(name, f"{published:.2f}", f"{ours['elbo']:.3f}", *times)


if __name__ == "__main__":
    main()
