"""What a model file holds of an estimator beside its model: its parameters, its columns and its labels."""

import json
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ._spec import Model, Settings, plain

# These belong to one machine or one run, and change no result.
LOCAL_PARAMETERS = ("n_jobs", "verbose")
LOCAL_OPTIONS = ("threads", "checkpoint", "checkpoint_every", "resume")
COMPONENTS = ("kernel", "likelihood", "posterior")


def state_of(estimator: BaseEstimator) -> str:
    """JSON text for `restore`."""
    learned = vars(estimator)
    state = {
        "parameters": changed_parameters(estimator),
        "columns": learned["n_features_in_"],
        "names": learned.get("feature_names_in_"),
        "is_flat": learned.get("_is_flat"),
    }
    if (labels := learned.get("classes_")) is not None:
        # Dates and bytes have no form in JSON, and NumPy reads them back from their text.
        state |= {"labels": labels.astype(str) if labels.dtype.kind in "MS" else labels, "label_type": labels.dtype.str}
    return json.dumps(plain(state), default=plain)


def changed_parameters(estimator: BaseEstimator) -> dict[str, Any]:
    given, defaults = estimator.get_params(deep=False), type(estimator)().get_params(deep=False)
    if given["options"] is not None:
        given["options"] = without(given["options"], LOCAL_OPTIONS)
    if isinstance(given["random_state"], np.random.RandomState):
        given["random_state"] = None
    given = without(given, LOCAL_PARAMETERS)
    return {name: value for name, value in given.items() if plain(value) != plain(defaults[name])}


def restore(estimator: BaseEstimator, text: str) -> None:
    state = json.loads(text)
    known = estimator.get_params(deep=False)
    estimator.set_params(**{name: revived(name, it) for name, it in state["parameters"].items() if name in known})
    estimator.n_features_in_ = state["columns"]
    if state["names"] is not None:
        estimator.feature_names_in_ = np.array(state["names"], dtype=object)
    if "labels" in state:
        estimator.classes_ = np.array(state["labels"], dtype=state["label_type"])
    else:
        estimator._is_flat = state["is_flat"]


def revived(name: str, value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if name == "model":
        return Model(**value)
    return Settings(**value) if name in COMPONENTS else without(value, LOCAL_OPTIONS)


def without(values: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}
