"""Arrays and the series of pandas, Polars and Arrow, as the columns that the library reads."""

from decimal import Decimal
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

DAY = np.timedelta64(1, "D")
EPOCH = np.datetime64("1970-01-01")
# From here on, not every whole number is a float.
FLOAT_INTEGERS = 2**53


class Column(NamedTuple):
    name: str
    kind: Literal["numbers", "singles", "integers", "dates", "texts", "pictures", "edges", "graphs"]
    # NaN, None and empty text are missing. Dates are days since the start of 1970.
    cells: NDArray[Any] | list[int | None] | list[str] | list[tuple[int, int]]


def is_categorical(series: Any) -> bool:
    # Arrow has a `type` where the others have a `dtype`.
    kind = series.dtype if hasattr(series, "dtype") else getattr(series, "type", "")
    return str(kind).lower().startswith(("category", "categorical", "enum", "dictionary"))


def column(name: str, series: Any) -> Column:
    values = array_of(series)
    if values.ndim != 1:
        raise ValueError(f"column `{name}` must have one value for each row, not the shape {values.shape}")
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column `{name}` holds complex numbers")
    if values.dtype.kind == "M":
        return Column(name, "dates", (values - EPOCH) / DAY)
    if values.dtype.kind == "m":
        return Column(name, "numbers", values / DAY)
    if values.dtype == np.float32:
        return Column(name, "singles", values)
    if values.dtype.kind in "iuf":
        return numbers(name, values.astype(np.float64), series)
    cells = cells_of(values)
    if all(cell is None or is_number(cell) for cell in cells):
        return numbers(name, np.array(cells, dtype=np.float64), series)
    return Column(name, "texts", [text(cell) for cell in cells])


def array_of(series: Any) -> NDArray[Any]:
    if getattr(getattr(series, "dtype", None), "tz", None) is not None:
        series = series.dt.tz_convert(None)
    elif hasattr(series, "to_pylist") and is_categorical(series):
        # Arrow would give a category in place of each null.
        series = series.cast(series.type.value_type)
    # A list that mixes numbers and text would otherwise become text throughout.
    return np.array(series, dtype=object) if isinstance(series, list | tuple) else np.asarray(series)


def cells_of(series: Any) -> list[Any]:
    """The values as Python's own, with None for each missing one."""
    listing = next((getattr(series, it) for it in ("to_pylist", "to_list", "tolist") if hasattr(series, it)), None)
    return [None if is_missing(cell) else cell for cell in (listing() if listing else series)]


def numbers(name: str, floats: NDArray[np.float64], series: Any) -> Column:
    """The column of these `floats`, unless they have rounded the whole numbers of `series`, which may be codes."""
    if (np.abs(floats) >= FLOAT_INTEGERS).any():
        cells = cells_of(series)
        if all(cell is None or is_code(cell) for cell in cells):
            return Column(name, "integers", [None if cell is None else int(cell) for cell in cells])
    return Column(name, "numbers", floats)


def is_missing(cell: Any) -> bool:
    # pandas' own marks are known by name, so that pandas need not be installed.
    is_nan = isinstance(cell, float | np.floating) and np.isnan(cell)
    return bool(cell is None or is_nan or type(cell).__name__ in ("NAType", "NaTType"))


def is_number(cell: Any) -> bool:
    return isinstance(cell, int | float | Decimal | np.integer | np.floating) and not isinstance(cell, bool)


def is_code(cell: Any) -> bool:
    """Whether it is a whole number that the library can hold exactly."""
    return isinstance(cell, int | np.integer) and int(cell).bit_length() < 128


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
