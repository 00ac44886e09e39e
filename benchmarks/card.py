"""Check an NVIDIA card, time dkp's steps on it against PyTorch's, and time an epoch of the largest published model.

It needs a dkp built with the `cuda` feature and a PyTorch built for CUDA, and takes a few minutes. It prints Markdown.
"""

import argparse
import functools
import json
import random
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from compare import CONCRETE, HERE, IMAGES, alternate, compared, output, print_header, print_row, time_dkp, time_peer

WIDENING = 4
CIFAR_IMAGES = 50_000
CIFAR_VALUES = 3 * 32 * 32
CIFAR_BATCH = 256
LARGEST = ["--inducing=512/1024/2048", "--skr", "--crop=4", "--flip", f"--batch={CIFAR_BATCH}", "--learning-rate=0.01"]


def check(binary: str) -> None:
    lines = output([binary, "check", "--device=cuda"]).splitlines()
    print(lines[0], lines[-1], sep="\n", flush=True)


def steps_table(binary: str, rounds: int, folder: Path) -> None:
    spec = folder / "widened.toml"
    text = (HERE / "convolutional.toml").read_text()
    spec.write_text(re.sub(r"(?<=inducing = )\d+", lambda size: str(WIDENING * int(size[0])), text))
    widened = replace(IMAGES, other_flags=("--image-side=28", f"--spec={spec}"))
    workloads = [("DWP Q_AB-GW, depth 5, concrete, f64", CONCRETE, "abgw")]
    for precision in ["f64", "f32", "tf32"]:
        workloads.append(
            (f"Convolutional DKM, 4 times the points, {precision}", replace(widened, precision=precision), "conv")
        )

    print_header("Workload", "PyTorch, ms", "dkp, ms", "Ratio")
    for title, workload, model in workloads:
        flags = ["--device=cuda", f"--widening={WIDENING}", *workload.flags("threads", "precision", "steps")]
        peer = functools.partial(time_peer, "time_torch.py", model, flags)
        print_row(
            title, *compared(alternate(rounds, peer, functools.partial(time_dkp, binary, workload, "--device=cuda")))
        )


def epoch_table(binary: str, folder: Path) -> None:
    """A step's time does not depend on the values, so noise in CIFAR-10's format serves."""
    generator, images = random.Random(0), folder / "images.bin"
    images.write_bytes(
        b"".join(bytes([image % 10]) + generator.randbytes(CIFAR_VALUES) for image in range(CIFAR_IMAGES))
    )
    # Saving a checkpoint is not timed, but would take a while.
    run = ["--epochs=1", "--checkpoint-every=1h", "--precision=tf32", "--device=cuda", "--json"]
    fit = json.loads(output([binary, "fit", str(images), *LARGEST, *run, "-o", str(folder / "model.dkp")]))
    print_header("An epoch of CIFAR-10 at 512/1024/2048", "Steps", "Seconds")
    print_row("tf32", str(fit["steps"]), f"{fit['seconds']:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the dkp to time")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    check(options.binary)
    with tempfile.TemporaryDirectory() as folder:
        steps_table(options.binary, options.rounds, Path(folder))
        epoch_table(options.binary, Path(folder))


if __name__ == "__main__":
    main()
