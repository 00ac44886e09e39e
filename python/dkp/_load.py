"""Opens a model file."""

import json
import os

import numpy as np

from . import _native
from ._classifier import Classifier
from ._regressor import Regressor


def load(path: str | os.PathLike[str]) -> Regressor | Classifier:
    """The fitted estimator in a model file, from `save` or from the command.

    A file has the model and not the parameters that led to it, so those are the defaults. Its labels are whole
    numbers if they all look so, and otherwise text.
    """
    model = _native.Model.load(path)
    description = json.loads(model.describe())
    names, classes = description["columns"], description["classes"]
    estimator = Regressor() if classes is None else Classifier()
    estimator._model = model.on(estimator._threads(), "cpu")
    estimator.n_features_in_ = len(names)
    if names != [str(number + 1) for number in range(len(names))]:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    if isinstance(estimator, Classifier):
        are_whole = all(name.removeprefix("-").isdecimal() and name == str(int(name)) for name in classes)
        estimator.classes_ = np.unique([int(name) for name in classes] if are_whole else classes)
        estimator._match_classes()
    else:
        estimator._is_flat = len(description["targets"]) == 1
    return estimator
