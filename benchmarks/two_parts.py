"""Scores a model of a table with a column of text or images, beside models of that column alone and of the others.

Usage: two_parts.py DKP TABLE TARGET (--sequence | --image | words) COLUMN [FLAG ...]. It needs pandas.
Every fourth row is held out. The other columns are fitted with the default for tables. With `words` all three
fits are that default, which takes the common words of free text as inputs.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas


def main() -> None:
    dkp, path, target, kind, column, *flags = sys.argv[1:]
    table = pandas.read_csv(path)
    if kind == "--image":
        table[column] = [Path(path).resolve().parent / name for name in table[column]]
    reading = [] if kind == "words" else [kind, column]
    parts = {
        "the other columns": (table.drop(columns=column), []),
        f"`{column}` alone": (table[[column, target]], reading),
        "both": (table, reading),
    }
    with tempfile.TemporaryDirectory() as folder:
        train, test, model = (str(Path(folder, name)) for name in ("train.csv", "test.csv", "model.dkp"))
        for name, (rows, own_flags) in parts.items():
            rows[rows.index % 4 > 0].to_csv(train, index=False)
            rows[rows.index % 4 == 0].to_csv(test, index=False)
            fit = [dkp, "fit", train, "--target", target, "-o", model, *own_flags, *flags]
            subprocess.run(fit, check=True, capture_output=True)
            found = subprocess.run([dkp, "evaluate", model, test, "--json"], check=True, capture_output=True).stdout
            scores = json.loads(found)
            print(name, {key: round(scores[key], 3) for key in ("rmse", "test_ll", "coverage")}, flush=True)


if __name__ == "__main__":
    main()
