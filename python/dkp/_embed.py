"""Latent inputs for a table with no target."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _native


class Embedding(NamedTuple):
    """Each row's latent inputs, from the one that matters most; and the table with its missing values filled in."""

    means: NDArray[np.float64]
    deviations: NDArray[np.float64]
    filled: NDArray[np.float64]
    # The ends of each gap's interval. Both are a known cell's own value.
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]


def embed(
    X: Any,
    dimensions: int = 5,
    *,
    depth: int = 1,
    steps: int | None = None,
    level: float = 0.95,
    random_state: int | np.random.RandomState | None = 0,
    n_jobs: int | None = None,
) -> Embedding:
    """Fits the model of `dkp embed` to a table of numbers, in which NaN marks a missing value."""
    table = np.asarray(X, dtype=np.float64)
    if table.ndim != 2:
        raise ValueError(f"X must be a table, not of the shape {table.shape}")
    seed, threads = _arguments.seed(random_state), _arguments.threads(n_jobs)
    settings = SimpleNamespace(dimensions=dimensions, depth=depth, steps=steps, level=level, seed=seed, threads=threads)
    means, deviations, *cells = _native.embed(table, settings)
    return Embedding(means, deviations, *(np.where(np.isnan(table), guess, table) for guess in cells))
