"""Check an NVIDIA GPU, time dkp's steps on it against PyTorch's and JAX's, and train on CIFAR-10.

It needs a dkp built with the `cuda` feature, and a PyTorch and a JAX built for CUDA. It prints Markdown.
"""

import argparse
import functools
import json
import re
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

from compare import CONCRETE, HERE, IMAGES, output, print_header, print_row, time_dkp, time_peer

WIDENING = 4
PEERS = ["time_torch.py", "time_jax.py"]
AUGMENTATION = ["--crop=4", "--flip"]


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

    print_header("Workload", "PyTorch, ms", "JAX, ms", "dkp, ms")
    for title, workload, model in workloads:
        flags = ["--device=cuda", f"--widening={WIDENING}", *workload.flags("precision", "steps")]
        sides = [functools.partial(time_peer, script, model, flags) for script in PEERS]
        sides.append(functools.partial(time_dkp, binary, workload, "--device=cuda"))
        # The sides take turns, so that the machine's drift falls on all of them.
        times = [[side()["ms_per_step"] for side in sides] for _ in range(rounds)]
        print_row(title, *(f"{statistics.median(side):.2f}" for side in zip(*times, strict=True)))


def cifar_table(binary: str, training: Path, test: Path, span: str, folder: Path) -> None:
    model, on_card = str(folder / "cifar.dkp"), ["--device=cuda", "--json"]
    run = [*AUGMENTATION, f"--time={span}", "--no-check", *on_card]
    fit = json.loads(output([binary, "fit", str(training), *run, "-o", model]))
    scores = json.loads(output([binary, "evaluate", model, str(test), *on_card]))
    sizes = dict.fromkeys(re.findall(r"inducing = (\d+)", output([binary, "spec", model])))
    print_header("CIFAR-10's inducing points", "Steps", "Seconds", "Accuracy", "Log-likelihood")
    figures = [str(fit["steps"]), f"{fit['seconds']:.0f}", f"{scores['accuracy']:.2%}", f"{scores['test_ll']:.3f}"]
    print_row("/".join(sizes), *figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the dkp to time")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cifar", nargs=2, type=Path, metavar=("TRAINING", "TEST"), help="CIFAR-10, as dkp reads it")
    parser.add_argument("--time", default="10m", help="how long to train on CIFAR-10")
    parser.add_argument("--only", choices=["check", "steps", "cifar"], help="do just one of the three")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.only == "cifar" and not options.cifar:
        parser.error("--only cifar needs --cifar TRAINING TEST")
    if options.only in (None, "check"):
        check(options.binary)
    with tempfile.TemporaryDirectory() as folder:
        if options.only in (None, "steps"):
            steps_table(options.binary, options.rounds, Path(folder))
        if options.only in (None, "cifar") and options.cifar:
            training, test = options.cifar
            cifar_table(options.binary, training, test, options.time, Path(folder))


if __name__ == "__main__":
    main()
