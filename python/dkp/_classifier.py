"""The estimator for classes."""

import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from . import _tables
from ._arguments import Beside, Counts
from ._estimator import Estimator, Floats
from ._results import Explanation
from ._structured import Graph
from ._tables import Column
from ._warnings import warned


class Classifier(ClassifierMixin, Estimator):
    __doc__ = f"Predicts classes, with calibrated probabilities.\n\n    {Estimator.__doc__}"

    classes_: NDArray[Any]
    _places: list[int]

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, repeats: Any = None, order: Any = None
    ) -> "Classifier":
        """Fits the labels `y`.

        `sample_weight` says how much each row counts beside the others, so scaling it changes nothing. `repeats` says
        how many equal rows each one stands for. Rows with equal `groups` are held out together, and those that are
        held out are the latest by `order`; either may name a column of X. Ctrl-C raises `KeyboardInterrupt`, and leaves
        the estimator fitted as far as it got.
        """
        if y is None:
            raise ValueError("Classifier requires y to be passed, but the target y is None")
        labels = column_or_1d(y, warn=True)
        known = [label for label in labels.tolist() if not _tables.is_missing(label)]
        if len(known) < len(labels) and not isinstance(X, Graph):
            raise ValueError("Input y contains NaN or another missing label; leave those rows out")
        present = labels if len(known) == len(labels) else np.array(known)
        check_classification_targets(present)
        self.classes_ = np.unique(present)
        if len(self.classes_) == 1:
            raise ValueError("y has only one class, and a classifier needs at least two")
        self._fit(X, labels, [getattr(y, "name", None)], Beside(sample_weight, groups, repeats, order), classes=True)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, repeats: Any = None) -> float:
        """The share of the rows whose likeliest class is the right one."""
        return float(super().score(X, y, sample_weight=Counts.of(sample_weight, repeats, len(y)).totals()))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`."""
        return self._summaries(X)[0, :, :][:, self._places]

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def explain(self, X: Any) -> Explanation:
        """Splits each row's probability of each of `classes_` among the columns."""
        columns, parts = warned(self._used().explain(self._columns(X)))
        return Explanation(columns, parts[:, self._places, 0], parts[:, self._places, 1:])

    def _target_columns(self, y: Any, names: list[str]) -> list[Column]:
        return [Column(names[0], "texts", [word(label) for label in _tables.cells_of(column_or_1d(y))])]

    def _match_classes(self) -> None:
        """Finds each label among the model's classes, which have an order of their own."""
        places = {name: place for place, name in enumerate(self._description("classes"))}
        self._places = []
        for label in self.classes_.tolist():
            # Each class is taken out once it is found, so that no two labels share one.
            if word(label) not in places:
                del self._model
                raise ValueError(f"the label {label!r} is read as a missing cell or as another label; rename it")
            self._places.append(places.pop(word(label)))


def word(label: Any) -> str:
    """A label as the library spells it."""
    is_whole = isinstance(label, float) and label.is_integer()
    return unicodedata.normalize("NFC", _tables.text(int(label) if is_whole else label).strip())
