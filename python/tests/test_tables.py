"""Tables of each library, and the values in them that are easily misread."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import quick
from numpy.testing import assert_array_equal

import dkp

CODES = np.arange(36) // 3
X = np.sin(np.arange(36.0))[:, None]

KINDS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "arrow table": pa.Table.from_pandas,
    "arrow batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
    "records": lambda frame: frame.to_records(index=False),
    "dict": lambda frame: {name: series.to_numpy() for name, series in frame.items()},
}


@pytest.mark.parametrize("kind", KINDS)
def test_named_columns_are_matched_by_name(frame: pd.DataFrame, kind: str) -> None:
    x, convert = frame.drop(columns="y").astype({"site": "category"}), KINDS[kind]
    of_pandas, model = quick().fit(x, frame.y), quick().fit(convert(x), frame.y)
    assert list(model.feature_names_in_) == list(x.columns)
    for fitted in [of_pandas, model]:
        assert_array_equal(fitted.predict(convert(x[x.columns[::-1]])), of_pandas.predict(x))
    with pytest.raises(ValueError, match="dose"):
        model.predict(convert(x.rename(columns={"dose": "amount"})))


def test_named_targets_are_matched_by_name() -> None:
    y = pd.DataFrame({"small": X[:, 0], "large": 100 - 50 * X[:, 0]})
    model = quick().fit(X, pa.Table.from_pandas(y))
    assert model.evaluate(X, y[["large", "small"]]) == model.evaluate(X, y)


@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist, pd.Series, pl.Series, pa.array])
def test_large_whole_numbers_are_distinct_groups(container: Callable[[Any], Any]) -> None:
    small, large = (dkp.Regressor(steps=5).fit(X, X[:, 0] ** 2, groups=container(low + CODES)) for low in (0, 2**60))
    assert large.summary_["check"]["held_out_rows"] == 36 and large.verdict_ == small.verdict_


@pytest.mark.parametrize(
    "table",
    [
        lambda cells: pd.DataFrame({"code": pd.array(cells, dtype="Int64")}),
        lambda cells: pd.DataFrame({"code": pd.Categorical(pd.array(cells, dtype="Int64"))}),
        lambda cells: pl.DataFrame({"code": cells}),
        lambda cells: pa.table({"code": cells}),
        lambda cells: [[cell] for cell in cells],
    ],
)
def test_large_whole_numbers_are_distinct_categories(table: Callable[[list[int | None]], Any]) -> None:
    small, large = (table([None, *(low + CODES[1:]).tolist()]) for low in (0, 2**60))
    expected, found = (quick(categorical=0).fit(x, CODES**2).predict(x) for x in (small, large))
    assert len(set(found[1:])) == 12
    assert_array_equal(found, expected)


def test_large_whole_numbers_are_otherwise_numbers() -> None:
    x = (2**60 + 2**40 * np.arange(36))[:, None]
    assert_array_equal(quick().fit(x, X[:, 0]).predict(x), quick().fit(x * 1.0, X[:, 0]).predict(x * 1.0))


def test_a_category_is_the_same_in_either_precision() -> None:
    doses = (CODES % 3 / 10)[:, None]
    model = quick(categorical=0).fit(doses.astype(np.float32), CODES % 3)
    assert_array_equal(model.predict(doses), model.predict(doses.astype(np.float32)))


@pytest.mark.parametrize("label", ["NA", "null", "nan", "-"])
def test_text_is_never_a_missing_value(label: str) -> None:
    labels = np.where(X[:, 0] > 0, label, "EU")
    assert_array_equal(dkp.Classifier().fit(X, labels).predict([[0.9], [-0.9]]), [label, "EU"])
    with warnings.catch_warnings():
        warnings.simplefilter("error", dkp.DataWarning)
        quick(options={"no_check": True}).fit(pd.DataFrame({"region": labels}), X[:, 0])


def test_a_new_category_or_a_new_gap_is_predicted(frame: pd.DataFrame) -> None:
    whole = frame.dropna()
    model = dkp.Regressor(depth=1).fit(whole[["dose", "site"]], whole.y)
    with pytest.warns(dkp.DataWarning):
        mean, sd = model.predict(pd.DataFrame({"dose": [1.0, np.nan], "site": ["east", "west"]}), return_std=True)
    assert np.isfinite([mean, sd]).all()


def test_each_doubt_is_a_warning() -> None:
    x = np.random.default_rng(0).normal(size=(24, 1))
    y = np.append(x[:-1, 0] + 0.1 * X[:23, 0], 9999)
    with pytest.warns(dkp.DataWarning) as caught:
        model = dkp.Regressor().fit(x, y)
    doubts = model.summary_["check"]["doubts"]
    assert len(doubts) > 1 and any("9999 in row 24" in doubt for doubt in doubts)
    assert [(str(it.message), it.filename) for it in caught] == [(doubt, __file__) for doubt in doubts]
