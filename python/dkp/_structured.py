"""Rows that come with images, or that are the nodes of graphs."""

from typing import Any

import numpy as np

from . import _tables
from ._frames import frame_of
from ._tables import Column

IMAGE = "image"


class Structured:
    """An `X` that is more than a table."""

    table: Any

    def further_columns(self) -> list[Column]:
        """What the library needs beside the table."""
        raise NotImplementedError

    def for_each_row(self, values: Any) -> Any:
        """Targets or weights, with one for each row of the table."""
        return values


class Images(Structured):
    """An image for each row, and any `table` of its other columns.

    `pixels` is indexed by image, y, x, and channel if it is in colour. Its values are whole numbers from 0 to 255.
    Larger images are shrunk to 32 pixels a side.
    """

    def __init__(self, pixels: Any, table: Any = None) -> None:
        values = np.asarray(pixels)
        if values.ndim not in (3, 4) or not np.array_equal(values, np.clip(np.round(values), 0, 255)):
            raise ValueError("images are indexed by image, y, x and any channel, and hold whole numbers from 0 to 255")
        self.pixels = np.moveaxis(values.reshape(*values.shape[:3], -1), 3, 1).astype(np.uint8)
        self.table = {} if table is None else named_columns(table)
        if IMAGE in self.table:
            raise ValueError(f"the table has a column `{IMAGE}`, which is the images' own name; rename it")
        self.table[IMAGE] = np.arange(len(values))

    def further_columns(self) -> list[Column]:
        return [Column(IMAGE, "pictures", self.pixels)]


class Graph(Structured):
    """A table of `nodes`, with `edges` that each join two of its rows by their places from zero.

    `graph_id` says which of several graphs each node is in. There is then one target and one prediction for each
    graph, in the order in which they first come. Otherwise each node has its own, and may have None or NaN.
    """

    def __init__(self, nodes: Any, edges: Any = (), graph_id: Any = None) -> None:
        pairs = np.asarray(edges)
        if pairs.size and (pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu" or pairs.min() < 0):
            raise ValueError("each edge is a pair of the places of two nodes, which count from zero")
        self.table, self.edges = nodes, [(one, other) for one, other in pairs.tolist()]
        self.labels = None if graph_id is None else [_tables.text(label) for label in _tables.cells_of(graph_id)]
        if self.labels is not None and "" in self.labels:
            raise ValueError(f"node {self.labels.index('')} has no `graph_id`; fill that in")

    def further_columns(self) -> list[Column]:
        return [Column("", "edges", self.edges), *([] if self.labels is None else [Column("", "graphs", self.labels)])]

    def for_each_row(self, values: Any) -> Any:
        if self.labels is None or np.ndim(values) == 0:
            return values
        places = {label: place for place, label in enumerate(dict.fromkeys(self.labels))}
        if len(values) != len(places):
            raise ValueError(f"the {len(places)} graphs need one value each, not {len(values)} in all")
        return np.asarray(values)[[places[label] for label in self.labels]]


def named_columns(table: Any) -> dict[str, Any]:
    """An array's are numbered from one."""
    frame = frame_of(table)
    series = frame.series if frame else list(np.asarray(table).T)
    names = frame.names if frame and frame.names else [str(place + 1) for place in range(len(series))]
    return dict(zip(names, series, strict=True))


def structure_of(X: Any) -> list[Column]:
    return X.further_columns() if isinstance(X, Structured) else []


def for_each_row(X: Any, values: Any) -> Any:
    return X.for_each_row(values) if isinstance(X, Structured) else values
