"""Held-out densities, and the ranking of models by them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native


class HeldOut:
    """The log density of each row from a model that was not given it, with their `mean` and its standard error `se`."""

    def __init__(self, densities: _native.Densities) -> None:
        self._densities = densities
        # NaN marks a row that was never held out.
        self.log_densities: NDArray[np.float64] = np.array(densities.pointwise())
        self.mean, self.se = densities.mean()

    def __repr__(self) -> str:
        return f"HeldOut({self.mean:.4g} ± {self.se:.2g})"


def rank(models: Mapping[str, HeldOut]) -> list[dict[str, Any]]:
    """The models from the best, each with its `test_ll` and how far it is `behind_best`, as a `mean` and an `se`."""
    return list(json.loads(_native.rank([(name, scores._densities) for name, scores in models.items()])))
