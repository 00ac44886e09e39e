"""Scores a ridge or logistic regression on the k-mers of sequences, as a baseline for the transformer DKM.

Usage: kmers.py TABLE, for a CSV with the columns `text`, `target` and `split`. It needs pandas and scikit-learn.
The features and the penalty are chosen on a fifth of the `train` rows, and only that choice is scored on the rows
marked `test`.
"""

import itertools
import sys
from typing import Any

import pandas
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline

LONGEST_KMERS = [1, 2, 3, 4, 6, 8]
PENALTIES = [0.01, 0.1, 1.0, 10.0, 100.0, 1000.0]


def is_regression(rows: pandas.DataFrame) -> bool:
    return bool(pandas.api.types.is_numeric_dtype(rows.target))


def fit(rows: pandas.DataFrame, shortest: int, longest: int, penalty: float) -> Pipeline:
    tokens: dict[str, Any] = {"analyzer": "char", "lowercase": False}
    if rows.text.str.contains(" ").mean() > 0.5:
        tokens = {"token_pattern": r"\S+"}
    line = Ridge(alpha=penalty) if is_regression(rows) else LogisticRegression(C=1 / penalty, max_iter=1000)
    counts = CountVectorizer(ngram_range=(shortest, longest), min_df=2, dtype=float, **tokens)
    return make_pipeline(counts, line).fit(rows.text, rows.target)


def scores(model: Pipeline, rows: pandas.DataFrame) -> dict[str, float]:
    predicted = model.predict(rows.text)
    if is_regression(rows):
        return {
            "rmse": root_mean_squared_error(rows.target, predicted),
            "spearman": float(spearmanr(rows.target, predicted).statistic),
        }
    found = {"accuracy": float((predicted == rows.target).mean())}
    if len(model.classes_) == 2:
        found["auc"] = float(roc_auc_score(rows.target, model.decision_function(rows.text)))
    return found


def main() -> None:
    table = pandas.read_csv(sys.argv[1])
    train, test = table[table.split == "train"], table[table.split == "test"]
    seen, held_out = train_test_split(train, test_size=0.2, random_state=0)
    lengths = sorted({(shortest, longest) for longest in LONGEST_KMERS for shortest in (1, longest)})
    choices = [(*length, penalty) for length, penalty in itertools.product(lengths, PENALTIES)]
    # A pipeline's own score is R² for numbers and accuracy for classes.
    best = max(choices, key=lambda choice: fit(seen, *choice).score(held_out.text, held_out.target))
    print(f"k from {best[0]} to {best[1]}, penalty {best[2]}:", scores(fit(train, *best), test))


if __name__ == "__main__":
    main()
