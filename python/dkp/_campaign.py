"""A campaign of experiments, as a loop that asks and tells."""

import json
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _arguments, _native, _tables
from ._frames import frame_of
from ._results import Report, decoded
from ._tables import Column
from ._warnings import warned

Row = dict[str, Any]


class Campaign:
    """Suggests experiments in a `space`, which is the path of a TOML file or the same tables as a dict.

    `runs` has a dict for each experiment so far. One with no result is pending, and a result of "failed" marks one that
    gave none. `pandas.DataFrame(campaign.runs)` makes a table of them, which `tell` and the command both take.
    """

    def __init__(
        self, space: str | os.PathLike[str] | Mapping[str, Any], *, random_state: int = 0, threads: int = 0
    ) -> None:
        if isinstance(space, Mapping):
            self._space = _native.Space(json.dumps(space, default=lambda value: np.asarray(value).tolist()), True)
        else:
            self._space = _native.Space(os.fspath(space), False)
        self._inputs, self._goals = self._space.names()
        self._seed, self._threads = _arguments.seed(random_state), threads
        self.runs: list[Row] = []

    def ask(self, count: int = 1) -> list[Row]:
        """The next experiments, which become pending. Each has its inputs, and then any predictions of its results."""
        found = json.loads(warned(self._space.next(self._columns(self.runs), count, self._seed, self._threads)))
        columns = {column["name"]: decoded(column["kind"], column["cells"]).tolist() for column in found}
        rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
        self.runs += [self._run(row) for row in rows]
        return rows

    def tell(self, rows: Any) -> None:
        """Takes runs with their results: a dict, a list of them or a frame. Each replaces its pending run, if any."""
        runs = list(self.runs)
        for row in rows_of(rows):
            run = self._run(row)
            if not any(goal in row for goal in self._goals):
                raise ValueError(f"a run must have a result, or None for one; the goals are {', '.join(self._goals)}")
            same = (place for place, other in enumerate(runs) if self._is_pending(other) and self._agree(run, other))
            place = next(same, len(runs))
            runs[place : place + 1] = [run]
        # This refuses cells that cannot be read, while the earlier runs are still as they were.
        self._space.front(self._columns(runs))
        self.runs = runs

    def cancel_pending(self) -> None:
        """Forgets the experiments that were asked for and never told of."""
        self.runs = [run for run in self.runs if not self._is_pending(run)]

    def best(self) -> list[Row]:
        """The runs within the limits that no other beats in every goal, by their measured results."""
        return [self.runs[place] for place in self._space.front(self._columns(self.runs))]

    def report(self) -> Report:
        """A page of the progress and the Pareto front."""
        return Report(self._space.report(self._columns(self.runs)))

    def _run(self, row: Mapping[str, Any]) -> Row:
        for name in self._inputs:
            if name not in row:
                raise ValueError(f"a run has no `{name}`; give each one all the inputs of the space")
        return {name: None if _tables.is_missing(row.get(name)) else row[name] for name in self._inputs + self._goals}

    def _is_pending(self, run: Row) -> bool:
        return all(run.get(goal) is None for goal in self._goals)

    def _agree(self, first: Row, second: Row) -> bool:
        def are_same(a: Any, b: Any) -> bool:
            if _tables.is_number(a) and _tables.is_number(b):
                return math.isclose(a, b, rel_tol=1e-6)
            return str(a).lower() == str(b).lower()

        return all(are_same(first[name], second[name]) for name in self._inputs)

    def _columns(self, runs: list[Row]) -> list[Column]:
        return [_tables.column(name, [run.get(name) for run in runs]) for name in self._inputs + self._goals if runs]


def rows_of(table: Any) -> list[Mapping[str, Any]]:
    if isinstance(table, Mapping) and all(np.ndim(cell) == 0 for cell in table.values()):
        return [table]
    frame = frame_of(table)
    if frame is None:
        return list(table)
    columns = map(_tables.cells_of, frame.series)
    return [dict(zip(frame.names or [], cells, strict=False)) for cells in zip(*columns, strict=True)]
