"""Arrays and the frames of pandas and Polars, as the columns that the library reads."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

DAY = np.timedelta64(1, "D")
EPOCH = np.datetime64("1970-01-01")


class Column(NamedTuple):
    name: str
    kind: Literal["numbers", "dates", "texts"]
    # NaN and empty text are missing. Dates are days since the start of 1970.
    cells: NDArray[np.float64] | list[str]


def is_frame(table: Any) -> bool:
    return hasattr(table, "columns") and hasattr(table, "dtypes")


def has_names(table: Any) -> bool:
    return is_frame(table) and all(isinstance(name, str) for name in table.columns)


def series_of(table: Any) -> list[Any]:
    """The columns of a frame, or of a two-dimensional array."""
    if not is_frame(table):
        return list(table.T)
    return [table.iloc[:, place] for place in range(table.shape[1])] if hasattr(table, "iloc") else table.get_columns()


def is_categorical(series: Any) -> bool:
    return str(series.dtype).lower().startswith(("category", "categorical", "enum"))


def column(name: str, series: Any) -> Column:
    if getattr(series.dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    values = np.asarray(series)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column `{name}` holds complex numbers")
    if values.dtype.kind == "M":
        return Column(name, "dates", (values - EPOCH) / DAY)
    if values.dtype.kind == "m":
        return Column(name, "numbers", values / DAY)
    if values.dtype.kind in "iuf":
        return Column(name, "numbers", values.astype(np.float64))
    cells = [None if is_missing(cell) else cell for cell in values.tolist()]
    if all(cell is None or is_number(cell) for cell in cells):
        return Column(name, "numbers", np.array(cells, dtype=np.float64))
    return Column(name, "texts", [text(cell) for cell in cells])


def is_missing(cell: Any) -> bool:
    # pandas' own marks are known by name, so that pandas need not be installed.
    is_nan = isinstance(cell, float | np.floating) and np.isnan(cell)
    return bool(cell is None or is_nan or type(cell).__name__ in ("NAType", "NaTType"))


def is_number(cell: Any) -> bool:
    return isinstance(cell, int | float | np.integer | np.floating) and not isinstance(cell, bool)


def text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode()
    return "" if cell is None else str(cell)


def unused_name(wanted: Any, otherwise: str, columns: list[Column]) -> str:
    """A name that none of `columns` has."""
    name = wanted if isinstance(wanted, str) and wanted.strip() else otherwise
    while any(other.name == name for other in columns):
        name += "'"
    return name
