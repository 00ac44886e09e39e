"""What an estimator gives beside arrays."""

import html
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._tables import EPOCH

MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True)
class Report:
    """A web page of scores and figures, which a notebook shows in place."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles from the notebook's.
        style = "width:100%;height:900px;border:0;background:white"
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="{style}"></iframe>'


@dataclass(frozen=True)
class Suggestions:
    """The next experiments, the most promising first. `pandas.DataFrame(suggestions.inputs)` makes a frame of them."""

    inputs: dict[str, NDArray[Any]]
    mean: NDArray[np.float64]
    sd: NDArray[np.float64]
    # Each one's place among the candidates, if there were any.
    rows: NDArray[np.intp] | None


@dataclass(frozen=True)
class Gradients:
    """The slopes of the function's mean and variance, by row, by target if there are several, and by input."""

    inputs: list[str]
    mean: NDArray[np.float64]
    variance: NDArray[np.float64]


@dataclass(frozen=True)
class Explanation:
    """Each prediction as a `base` plus a Shapley share for each of the `columns`, which lie along the last axis."""

    columns: list[str]
    base: NDArray[np.float64]
    shares: NDArray[np.float64]


def decoded(kind: Any, cells: list[float | None]) -> NDArray[Any]:
    """The values of a column of this kind, from the numbers that stand for them."""
    numbers = np.array(cells, dtype=np.float64)
    if kind == "date":
        return np.asarray(EPOCH + np.round(numbers * MILLISECONDS_A_DAY).astype("timedelta64[ms]"))
    if kind == "boolean" or (isinstance(kind, dict) and "word" in kind):
        return numbers > 0
    if isinstance(kind, dict):
        return np.array([None if cell is None else kind["categories"][int(cell)] for cell in cells], dtype=object)
    return numbers
