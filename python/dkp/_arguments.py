"""The forms that scikit-learn allows for weights, seeds, jobs and choices of columns."""

import os
from numbers import Integral
from typing import Any, NamedTuple

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state


class Counts(NamedTuple):
    """How much each row counts beside the others, and how many equal rows it stands for."""

    weights: NDArray[np.float64] | None
    repeats: NDArray[np.float64] | None

    @classmethod
    def of(cls, sample_weight: Any, repeats: Any, rows: int) -> "Counts":
        return cls(amounts("sample_weight", sample_weight, rows), amounts("repeats", repeats, rows))

    def totals(self) -> NDArray[np.float64] | None:
        """The weight of each row in an average."""
        given = [values for values in self if values is not None]
        return np.asarray(np.prod(given, axis=0)) if given else None


class Beside(NamedTuple):
    """What `fit` is told of each row beside its inputs and its target."""

    sample_weight: Any
    groups: Any
    repeats: Any
    order: Any
    event: Any = None


def censored(event: Any) -> NDArray[np.int_] | None:
    """One in each row whose event was not seen."""
    if event is None:
        return None
    values = np.asarray(event)
    if values.dtype.kind not in "biuf" or not np.isin(values, [0, 1]).all():
        raise ValueError("`event` is True or 1 where y was seen, and False or 0 where the truth is at least y")
    return np.where(values == 0, 1, 0)


def amounts(name: str, values: Any, rows: int) -> NDArray[np.float64] | None:
    """A number for each row, from as many numbers or booleans, or from one for all."""
    if values is None:
        return None
    numbers = np.asarray(values, dtype=np.float64)
    if numbers.ndim == 0:
        return np.full(rows, numbers)
    check_rows(name, numbers.shape, rows)
    return numbers


def check_rows(name: str, shape: tuple[int, ...], rows: int) -> None:
    if shape != (rows,):
        raise ValueError(f"`{name}` must have one value for each of the {rows} rows, not the shape {shape}")


def seed(random_state: Any) -> int:
    """A whole number is its own seed. None draws one from NumPy's global generator."""
    if not isinstance(random_state, Integral):
        return int(check_random_state(random_state).randint(2**31))
    if int(random_state) < 0:
        raise ValueError(f"`random_state` cannot be negative, as {random_state} is")
    return int(random_state)


def threads(n_jobs: int | None) -> int:
    """Zero is one for each core. A negative `n_jobs` counts back from the cores that this process may use."""
    if n_jobs is None:
        given = os.environ.get("OMP_NUM_THREADS", "")
        return int(given) if given.isdigit() else 0
    return n_jobs if n_jobs >= 0 else max(1, int(joblib.cpu_count()) + 1 + n_jobs)


def chosen_columns(parameter: str, choice: Any, names: list[str]) -> list[str]:
    """The names that `choice` picks: one name or index, several of them, or a mask."""
    if choice is None:
        return []
    items = [choice] if isinstance(choice, str | Integral) else list(choice)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(f"the mask `{parameter}` has {len(items)} value(s), but X has {len(names)} column(s)")
        return [name for name, is_chosen in zip(names, items, strict=True) if is_chosen]
    return [column_name(parameter, item, names) for item in items]


def column_name(parameter: str, column: Any, names: list[str]) -> str:
    if isinstance(column, str):
        return column
    if isinstance(column, bool) or not isinstance(column, Integral):
        raise ValueError(f"`{parameter}` has {column!r}, which is neither the name nor the index of a column")
    if not -len(names) <= int(column) < len(names):
        raise ValueError(f"there is no column {column} among the {len(names)} of X")
    return names[int(column)]
