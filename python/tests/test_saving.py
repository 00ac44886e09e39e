"""`dkp.load` gives back the estimator that was saved."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from conftest import quick
from numpy.testing import assert_array_equal
from sklearn.base import clone

import dkp

X = np.sin(np.arange(72.0) ** 2).reshape(24, 3)


def reloaded(model: Any, folder: Path) -> Any:
    model.save(folder / "model.dkp")
    return dkp.load(folder / "model.dkp")


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array(["10", "9"]),
        np.array([2.0, 1.0]),
        np.array([2**60, 2**60 + 1]),
        np.array(["a", " b"], dtype=object),
        np.array([3, 200], dtype=np.uint8),
    ],
)
def test_labels_come_back_as_they_were(labels: Any, tmp_path: Path) -> None:
    model = dkp.Classifier(steps=5).fit(X, labels[(X[:, 0] > 0) * 1])
    loaded = reloaded(model, tmp_path)
    assert_array_equal(loaded.classes_, model.classes_, strict=True)
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize("empty", range(3))
@pytest.mark.parametrize("names", [None, ["a", "b", "c"], ["1", "2", "3"]])
def test_a_column_that_was_left_out_keeps_its_place(empty: int, names: list[str] | None, tmp_path: Path) -> None:
    x = np.where(np.arange(3) == empty, np.nan, X)
    table = x if names is None else pd.DataFrame(x, columns=names)
    model = quick().fit(table, X.sum(axis=1))
    loaded = reloaded(model, tmp_path)
    assert loaded.n_features_in_ == 3 and list(getattr(loaded, "feature_names_in_", [])) == (names or [])
    assert_array_equal(loaded.predict(table), model.predict(table))


def test_the_parameters_and_the_shape_of_y_come_back(tmp_path: Path) -> None:
    first = quick(kernel=dkp.Matern(smoothness=1.5), random_state=4, options={"samples": 3}).fit(X, X[:, :1])
    for model in [first, dkp.Regressor(first.spec_, steps=5).fit(X, X[:, :1])]:
        loaded = reloaded(model, tmp_path)
        assert loaded.get_params() == model.get_params() and loaded.summary_ == model.summary_
        assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
        assert_array_equal(clone(loaded).fit(X, X[:, :1]).predict(X), model.predict(X))


def test_the_rows_are_saved_apart_and_a_pickle_stays_whole(tmp_path: Path) -> None:
    model = dkp.Regressor(steps=5).fit(X, X[:, 0])
    assert_array_equal(reloaded(model, tmp_path).predict(X), model.predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))

    (tmp_path / "model.dkp.rows").unlink()
    with pytest.warns(UserWarning, match="without its training rows"):
        assert np.isfinite(dkp.load(tmp_path / "model.dkp").predict(X)).all()

    model.save(tmp_path / "model.dkp", with_rows=True)
    assert [path.name for path in tmp_path.iterdir()] == ["model.dkp"]
    assert_array_equal(dkp.load(tmp_path / "model.dkp").predict(X), model.predict(X))
