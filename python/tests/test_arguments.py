"""Parameters and arguments, in the forms that scikit-learn allows."""

import json
import os
from typing import Any

import numpy as np
import pandas as pd
import pytest
from conftest import quick
from numpy.testing import assert_allclose, assert_array_equal

import dkp

ROWS = np.arange(36)
X = pd.DataFrame({"dose": np.sin(ROWS), "age": np.cos(ROWS), "site": ROWS % 3})
Y = X.dose + (X.site == 1)


@pytest.mark.parametrize(
    "choice", [[False, False, True], np.array([False, False, True]), X.dtypes != "float64", "site", 2, [-1], {"site"}]
)
def test_categories_are_chosen_by_mask_name_or_index(choice: Any) -> None:
    expected = quick().fit(X.astype({"site": "category"}), Y).predict(X)
    assert_array_equal(quick(categorical=choice).fit(X, Y).predict(X), expected)


@pytest.mark.parametrize(("choice", "words"), [([False, True], "has 2 value"), ([True, "site"], "has True")])
def test_a_mask_must_cover_the_columns(choice: Any, words: str) -> None:
    with pytest.raises(ValueError, match=words):
        quick(categorical=choice).fit(X, Y)


@pytest.mark.parametrize(("given", "meant"), [(ROWS % 4 > 0, (ROWS % 4 > 0) * 1.0), (2, np.full(36, 2.0))])
def test_weights_may_be_booleans_or_one_number(given: Any, meant: Any) -> None:
    model = quick().fit(X, Y, sample_weight=given)
    assert_array_equal(model.predict(X), quick().fit(X, Y, sample_weight=meant).predict(X))
    assert model.evaluate(X, Y, sample_weight=given) == model.evaluate(X, Y, sample_weight=meant)


def test_weights_are_relative_and_repeats_are_counts() -> None:
    y, weights = Y + 0.3 * np.sin(ROWS**2), 1.0 + ROWS % 4

    def doubt(**counts: Any) -> Any:
        return dkp.Regressor("gp", plain=True, inducing=8, steps=300).fit(X, y, **counts).predict_latent(X)[1]

    assert_allclose(doubt(sample_weight=1024 * weights), doubt(sample_weight=weights), rtol=1e-6)
    assert_allclose(doubt(sample_weight=64), doubt(), rtol=1e-6)
    assert doubt(repeats=64).mean() < doubt().mean()
    with pytest.raises(ValueError, match="whole number"):
        quick().fit(X, y, repeats=0.5)


@pytest.mark.filterwarnings("error:.*no column")
def test_repeats_score_as_the_rows_that_they_stand_for() -> None:
    repeats = ROWS % 3
    rows = np.repeat(ROWS, repeats)
    for model, y, key in [(quick(), Y, "rmse"), (dkp.Classifier(steps=5), np.sin(ROWS**2) > 0, "test_ll")]:
        model.fit(X, y, repeats=repeats)
        assert_allclose(model.evaluate(X, y, repeats=repeats)[key], model.evaluate(X.iloc[rows], y[rows])[key])
        assert_allclose(model.score(X, y, repeats=repeats), model.score(X.iloc[rows], y[rows]))


def test_draws_take_any_random_state() -> None:
    model = quick().fit(X, Y)
    np.random.seed(5)
    first, second = (model.sample_y(X, random_state=None) for _ in range(2))
    assert (first != second).all()
    assert_array_equal(model.sample_y(X, random_state=np.random.RandomState(5)), first)
    assert len(model.suggest(X, goal="explore", count=2, random_state=None).mean) == 2


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="a process cannot be bound to cores here")
def test_all_jobs_are_the_cores_that_the_process_may_use() -> None:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert json.loads(dkp.Regressor(n_jobs=-1)._fit_options())["threads"] == 1
    finally:
        os.sched_setaffinity(0, cores)
