"""Hides a fifth of a table's cells, and scores how `dkp embed` and PCA fill them in.

Usage: fill_gaps.py DKP TABLE [FLAG ...], for a CSV of numbers. It needs pandas.
Errors are in units of each column's deviation. PCA is probabilistic, and is given the rank that scores best on the
hidden cells themselves, which flatters it.
"""

import io
import subprocess
import sys
from typing import TypeAlias

import numpy as np
import pandas
from numpy.typing import NDArray

HIDDEN = 0.2
ROUNDS = 100
Matrix: TypeAlias = NDArray[np.float64]


def filled_by_pca(table: Matrix, rank: int) -> Matrix:
    """Expectation-maximisation for a normal whose covariance is of this rank, plus a multiple of the identity."""
    gaps, columns = np.isnan(table), table.shape[1]
    filled, doubt = np.where(gaps, 0.0, table), np.zeros((columns, columns))
    for _ in range(ROUNDS):
        mean = filled.mean(axis=0)
        values, axes = np.linalg.eigh(np.cov(filled.T, bias=True) + doubt / len(table))
        values[:-rank] = values[:-rank].mean()
        precision, doubt = axes / values @ axes.T, np.zeros((columns, columns))
        for row, gap in zip(filled, gaps, strict=True):
            covariance = np.linalg.inv(precision[np.ix_(gap, gap)])
            row[gap] = mean[gap] - covariance @ precision[np.ix_(gap, ~gap)] @ (row[~gap] - mean[~gap])
            doubt[np.ix_(gap, gap)] += covariance
    return filled


def main() -> None:
    whole = pandas.read_csv(sys.argv[2]).dropna()
    is_hidden = np.random.default_rng(0).random(whole.shape) < HIDDEN
    is_hidden[is_hidden.all(axis=1)] = False
    known = whole.mask(is_hidden)
    truth = ((whole - known.mean()) / known.std()).to_numpy()

    def error(filled: Matrix) -> float:
        return float(np.sqrt(np.mean((filled - truth)[is_hidden] ** 2)))

    ranks = range(1, min(whole.shape[1], 16))
    by_pca = min((error(filled_by_pca(np.where(is_hidden, np.nan, truth), rank)), rank) for rank in ranks)
    print(f"PCA: RMSE {by_pca[0]:.3f}, at rank {by_pca[1]}")
    for depth in "12":
        command = [sys.argv[1], "embed", "-", "--fill", "--depth", depth, *sys.argv[3:]]
        text = subprocess.run(command, input=known.to_csv(index=False), check=True, capture_output=True, text=True)
        found = pandas.read_csv(io.StringIO(text.stdout))
        lower, upper = (found[whole.columns + ending].to_numpy() for ending in ("_lower", "_upper"))
        coverage = ((lower <= whole) & (whole <= upper)).to_numpy()[is_hidden].mean()
        rmse = error(((found[whole.columns] - known.mean()) / known.std()).to_numpy())
        print(f"depth {depth}: RMSE {rmse:.3f}, with {coverage:.1%} inside the 95% intervals")


if __name__ == "__main__":
    main()
