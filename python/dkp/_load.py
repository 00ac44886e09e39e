"""Opens a model file."""

import json
import os
from typing import Any

import numpy as np

from . import _arguments, _native, _state
from ._classifier import Classifier
from ._regressor import Regressor
from ._warnings import warn


def load(path: str | os.PathLike[str]) -> Regressor | Classifier:
    """The fitted estimator in a model file, from `save` or from the command.

    One from `save` has its columns, its labels and its parameters again, but for `n_jobs` and `verbose`. One from the
    command has the default parameters, and labels that are whole numbers if they all look so, and otherwise text.
    """
    model = _native.Model.load(path)
    description = json.loads(model.describe())
    estimator = Regressor() if description["classes"] is None else Classifier()
    estimator._model = model.on(_arguments.threads(None), "cpu")
    if description["estimator"] is None:
        infer_state(estimator, description)
    else:
        _state.restore(estimator, description["estimator"])
    if isinstance(estimator, Classifier):
        estimator._match_classes()
    warn(model.warnings())
    return estimator


def infer_state(estimator: Regressor | Classifier, description: dict[str, Any]) -> None:
    """Gives the estimator what the model alone says of its columns and its labels."""
    names, classes = description["columns"], description["classes"]
    estimator.n_features_in_ = len(names)
    if names != [str(number + 1) for number in range(len(names))]:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    if isinstance(estimator, Classifier):
        are_whole = all(name.removeprefix("-").isdecimal() and name == str(int(name)) for name in classes)
        estimator.classes_ = np.unique([int(name) for name in classes] if are_whole else classes)
    else:
        estimator._is_flat = len(description["targets"]) == 1
