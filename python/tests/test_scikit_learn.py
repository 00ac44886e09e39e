"""The estimators among scikit-learn's own tools."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import dkp

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are relative, so a weight of 2 is not a repeated row. That is what `repeats` is for."
    ),
}


@parametrize_with_checks([dkp.Regressor(), dkp.Classifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_the_estimator_checks(estimator: BaseEstimator, check: Callable[[BaseEstimator], None]) -> None:
    check(estimator)


def test_a_pipeline_is_cross_validated_in_two_jobs() -> None:
    x = np.random.default_rng(0).normal(size=(90, 2))
    pipeline = make_pipeline(StandardScaler(), dkp.Classifier(depth=1))
    assert cross_val_score(pipeline, x, x[:, 0] > x[:, 1], cv=3, n_jobs=2).min() > 0.85


def test_a_grid_of_components_is_searched_in_two_jobs(frame: pd.DataFrame) -> None:
    estimator = dkp.Regressor("gp", plain=True, inducing=20, steps=300)
    search = GridSearchCV(estimator, {"kernel": [dkp.Linear(), dkp.Matern(smoothness=1.5)]}, cv=2, n_jobs=2)
    assert search.fit(frame.drop(columns="y"), frame.y).best_params_ == {"kernel": dkp.Matern(smoothness=1.5)}
