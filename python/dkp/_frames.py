"""Tables of any library, as lists of columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._tables import Column, column


class Frame(NamedTuple):
    # None unless every column has text for a name.
    names: list[str] | None
    series: list[Any]

    @property
    def shape(self) -> tuple[int, int]:
        return (len(self.series[0]) if self.series else 0, len(self.series))

    def columns(self) -> list[Column]:
        """Those of a frame that has names."""
        return [column(name, series) for name, series in zip(self.names or [], self.series, strict=True)]


def frame_of(table: Any) -> Frame | None:
    """The columns of a table that labels them, or None for a plain array or a list of rows."""
    labelled = labelled_columns(table)
    if labelled is None:
        return None
    labels, series = labelled
    return Frame(labels if all(isinstance(label, str) for label in labels) else None, series)


def labelled_columns(table: Any) -> tuple[list[Any], list[Any]] | None:
    # Each kind is known by its attributes, so that its library need not be installed.
    if hasattr(table, "iloc"):
        return (list(table.columns), [series for _, series in table.items()]) if table.ndim == 2 else None
    if hasattr(table, "get_columns"):
        return list(table.columns), table.get_columns()
    if hasattr(table, "column_names") and hasattr(table, "columns"):
        return list(table.column_names), list(table.columns)
    if isinstance(table, np.ndarray) and table.dtype.names and table.ndim == 1:
        return list(table.dtype.names), [table[name] for name in table.dtype.names]
    # One of SciPy's sparse matrices is a mapping too.
    if isinstance(table, Mapping) and not hasattr(table, "shape"):
        return list(table), list(table.values())
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns"):
        import pyarrow

        return labelled_columns(pyarrow.table(table))
    return None
