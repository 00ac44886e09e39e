"""The estimator for numbers."""

import json
from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
from sklearn.base import RegressorMixin

from . import _arguments, _tables
from ._arguments import Beside, Counts
from ._estimator import Estimator, Floats
from ._frames import frame_of
from ._results import Explanation, Suggestions, decoded
from ._tables import Column
from ._warnings import warned

RandomState = int | np.random.RandomState | None


class Regressor(RegressorMixin, Estimator):
    __doc__ = f"Predicts numbers, and says how sure it is.\n\n    {Estimator.__doc__}"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        repeats: Any = None,
        order: Any = None,
        event: Any = None,
    ) -> "Regressor":
        """Fits one target, or a column of `y` for each.

        `sample_weight` says how much each row counts beside the others, so scaling it changes nothing. `repeats` says
        how many equal rows each one stands for. Rows with equal `groups` are held out together, and those that are
        held out are the latest by `order`; either may name a column of X. Where `event` is false, the truth is at
        least y. Ctrl-C raises `KeyboardInterrupt`, and leaves the estimator fitted as far as it got.
        """
        if y is None:
            raise ValueError("Regressor requires y to be passed, but the target y is None")
        values = np.asarray(y)
        if values.dtype.kind == "f" and np.isnan(values).all():
            raise ValueError("Input y contains NaN alone; give some rows a target")
        self._is_flat = values.ndim == 1
        unnamed = [getattr(y, "name", None)] if self._is_flat else [None] * int(np.prod(values.shape[1:]))
        frame = frame_of(y)
        given = Beside(sample_weight, groups, repeats, order, event)
        self._fit(X, y, frame.names if frame and frame.names else unnamed, given, classes=False)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, repeats: Any = None) -> float:
        """R², the share of the variance of y that the mean explains."""
        return float(super().score(X, y, sample_weight=Counts.of(sample_weight, repeats, len(y)).totals()))

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> Floats: ...

    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[Floats, Floats]: ...

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The mean of y, and if asked its standard deviation, which includes the noise."""
        mean, sd = self._shaped(self._summaries(X))
        return (mean, sd) if return_std else mean

    def predict_latent(self, X: Any, component: str | None = None) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of the function without the noise, or of one node's term in a sum."""
        mean, sd = self._shaped(self._summaries(X, latent=True, component=component))
        return mean, sd

    def predict_quantiles(self, X: Any, quantiles: Sequence[float]) -> Floats:
        """These quantiles of y, along the last axis."""
        return np.moveaxis(self._shaped(self._summaries(X, quantiles=quantiles))[2:], 0, -1)

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """The two ends of the central interval that holds y with the chance `level`."""
        if not 0 < level < 1:
            raise ValueError(f"the level lies between 0 and 1, not at {level}")
        _, _, lower, upper = self._shaped(self._summaries(X, quantiles=[(1 - level) / 2, (1 + level) / 2]))
        return lower, upper

    def predict_above(self, X: Any, limit: float) -> Floats:
        """The chance that y exceeds `limit`."""
        return np.asarray(self._shaped(self._summaries(X, above=[limit]))[2])

    def explain(self, X: Any) -> Explanation:
        """Splits the mean of each row, and of each target if there are several, among the columns."""
        columns, parts = warned(self._used().explain(self._columns(X)))
        parts = parts[:, 0] if self._is_flat else parts
        return Explanation(columns, parts[..., 0], parts[..., 1:])

    def sample_y(
        self, X: Any, n_samples: int = 1, random_state: RandomState = 0, with_noise: bool = False, prior: bool = False
    ) -> Floats:
        """Joint draws of the function at the rows of `X`, or of y itself, along the last axis.

        With `prior`, each parameter that has a prior is drawn from it, and the training rows are ignored.
        """
        draws = warned(
            self._used().sample(self._columns(X), n_samples, _arguments.seed(random_state), with_noise, prior)
        )
        return np.moveaxis(self._shaped(draws), 0, -1)

    def suggest(
        self,
        candidates: Any = None,
        *,
        goal: Literal["maximise", "minimise", "explore"],
        count: int = 1,
        target: str | None = None,
        random_state: RandomState = 0,
    ) -> Suggestions:
        """A batch of the next experiments, from `candidates` or else from the ranges of the training columns."""
        columns = None if candidates is None else self._columns(candidates)
        found = json.loads(warned(self._used().suggest(columns, goal, count, target, _arguments.seed(random_state))))
        mean, sd = np.array(found["mean"]), np.array(found["sd"])
        if columns is None:
            return Suggestions(
                {it["name"]: decoded(it["kind"], it["cells"]) for it in found["columns"]}, mean, sd, None
            )
        rows, all_series = np.array(found["rows"]), self._frame(candidates, reset=False).series
        inputs = {
            column.name: _tables.array_of(series)[rows] for column, series in zip(columns, all_series, strict=False)
        }
        return Suggestions(inputs, mean, sd, rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _target_columns(self, y: Any, names: list[str]) -> list[Column]:
        frame = frame_of(y)
        if frame and frame.names and sorted(frame.names) == sorted(names):
            return frame.columns()
        values = np.asarray(y)
        values = values[:, np.newaxis] if values.ndim == 1 else values
        if values.ndim != 2 or values.shape[1] != len(names):
            raise ValueError(
                f"y must have a row for each of X's and {len(names)} column(s), not the shape {np.shape(values)}"
            )
        return [_tables.column(name, series) for name, series in zip(names, values.T, strict=True)]

    def _shaped(self, values: Floats) -> Floats:
        """Keeps one function for each target, and no axis for them if `y` had none."""
        return values[..., 0] if self._is_flat else values[..., : len(self._description("targets"))]
