"""Tables in, and predictions out."""

import multiprocessing
import os
import pickle
import signal
import threading
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import Command
from numpy.testing import assert_allclose, assert_array_equal

import dkp


def test_a_frame_gives_the_predictions_of_the_command(frame: pd.DataFrame, command: Command) -> None:
    frame.to_csv("table.csv", index=False)
    command("fit table.csv --target y --seed 3 -o command.dkp")
    expected = command("predict command.dkp table.csv --quantiles 0.1 --above 1")

    x = frame.drop(columns="y")
    of_polars = pl.read_csv("table.csv", try_parse_dates=True).drop("y").cast({"site": pl.Categorical})
    for table in [x, x.astype({"site": "category"}), x.convert_dtypes(), of_polars]:
        with pytest.warns(dkp.DataWarning, match="4 missing"):
            model = dkp.Regressor(random_state=3).fit(table, frame.y)
        assert_allclose(model.predict(table, return_std=True), expected[["mean", "sd"]].T, rtol=1e-6)
    assert_allclose(model.predict_quantiles(x, [0.1])[:, 0], expected["q_0.1"], rtol=1e-6)
    assert_allclose(model.predict_interval(x), expected[["lower", "upper"]].T, rtol=1e-6)
    assert_allclose(model.predict_above(x, 1), expected["p_above_1"], rtol=1e-6)

    model.save("python.dkp")
    assert_allclose(command("predict python.dkp table.csv")["mean"], expected["mean"], rtol=1e-6)
    for copy in [dkp.load("command.dkp"), pickle.loads(pickle.dumps(model))]:
        assert_allclose(copy.predict(frame[frame.columns[::-1]]), expected["mean"], rtol=1e-6)


@pytest.mark.parametrize("labels", [["10", "9", "x"], [10, 9, -1], [2.0, 1.0, 0.0], [True, False, False]])
def test_labels_keep_their_type_and_their_probabilities(labels: list[object], command: Command) -> None:
    x = np.linspace(0, 3, 45, endpoint=False)[:, None]
    y = np.array(labels)[x[:, 0].astype(int)]
    model = dkp.Classifier().fit(x, y)
    assert_array_equal(model.predict([[0.5], [1.5], [2.5]]), labels)
    model.save("model.dkp")
    assert_array_equal(dkp.load("model.dkp").predict_proba(x), model.predict_proba(x))


@pytest.mark.filterwarnings("error:.*weight")
def test_scored_rows_count_once_or_by_their_weights(frame: pd.DataFrame) -> None:
    x, weights = frame.drop(columns="y"), pd.Series(np.arange(120) % 3, index=np.arange(120)[::-1])
    for fit_weights in [None, np.ones(120)]:
        model = dkp.Regressor("gp", inducing=8, steps=20).fit(x, frame.y, sample_weight=fit_weights)
        squares = (model.predict(x) - frame.y.to_numpy()) ** 2
        assert_allclose(model.evaluate(x, frame.y)["rmse"] ** 2, squares.mean())
        scores = model.evaluate(x, frame.y, sample_weight=weights)
        assert_allclose(scores["rmse"] ** 2, np.average(squares, weights=weights))
    with pytest.raises(ValueError, match="one value for each of the 120 rows"):
        model.report(x, frame.y, sample_weight=[1, 2])


def test_all_else_that_a_fit_gives(frame: pd.DataFrame) -> None:
    x = frame.drop(columns="y")
    model = dkp.Regressor(depth=1).fit(x, frame.y, sample_weight=np.ones(120), groups=np.arange(120) // 4)
    assert "RMSE" in model.verdict_ and model.evaluate(x, frame.y)["r2"] > 0.9
    assert model.report(x, frame.y)._repr_html_().startswith("<iframe")
    assert model.novelty(x).max() < 0.1 and model.spec_.to_toml().startswith("version")

    best = model.suggest(goal="maximise", count=2)
    assert best.inputs["site"][0] == "west" and abs(best.inputs["dose"][0] - np.pi / 2) < 0.5
    assert_allclose(model.predict(pd.DataFrame(best.inputs)), best.mean, rtol=1e-6)
    among = model.suggest(x, goal="minimise", count=3)
    assert_array_equal(among.inputs["dose"], x.dose.to_numpy()[among.rows])


def test_joint_draws_have_the_predicted_mean(frame: pd.DataFrame) -> None:
    # A plain GP's prediction is exact. The default's mixes a few draws of its parameters, and has their error too.
    x = frame.drop(columns="y")
    model = dkp.Regressor("gp", plain=True, inducing=20, steps=300).fit(x, frame.y)
    draws, (mean, sd) = model.sample_y(x[:5], 2000), model.predict_latent(x[:5])
    assert draws.shape == (5, 2000) and (abs(draws.mean(axis=1) - mean) < 4.5 * sd / 2000**0.5).all()


def test_a_column_of_sequences() -> None:
    texts = ["".join(letters) for letters in np.random.default_rng(0).choice(list("ACGT"), (200, 8))]
    x, y = pd.DataFrame({"dna": texts}), [text.count("G") for text in texts]
    assert dkp.Regressor(sequence="dna", steps=300, inducing=8).fit(x[:150], y[:150]).score(x[150:], y[150:]) > 0.8


def test_errors_are_ordinary_exceptions() -> None:
    x, y = np.arange(20.0).reshape(10, 2), np.arange(10.0)
    for estimator, words in [
        (dkp.Regressor("dpw"), "no preset `dpw`"),
        (dkp.Regressor(kernel=dkp.Matern(smoothnes=1.5)), "smoothness"),
        (dkp.Regressor(steps=-1), "-1"),
        (dkp.Regressor(options={"resume": True}), "`checkpoint`"),
        (dkp.Regressor(sequence=5), "no column 5"),
    ]:
        with pytest.raises(ValueError, match=words):
            estimator.fit(x, y)
    with pytest.raises(ValueError, match="row 2, column `1`"):
        dkp.Regressor().fit([[1.0], [np.inf], [2.0]], [1, 2, 3])
    with pytest.raises(ValueError, match="'EU ' is read as a missing cell or as another label"):
        dkp.Classifier().fit(x, ["EU", "EU ", "AS", "EU", "AS"] * 2)
    with pytest.raises(FileNotFoundError, match="nowhere.dkp"):
        dkp.load("nowhere.dkp")


def test_ctrl_c_leaves_the_last_good_state(capsys: pytest.CaptureFixture[str]) -> None:
    x, said = np.linspace(0, 6, 50)[:, None], []

    def interrupt() -> None:
        # This thread can run only if the fit has released the GIL.
        while "objective" not in "".join(said):
            time.sleep(0.05)
            said.append(capsys.readouterr().err)
        os.kill(os.getpid(), signal.SIGINT)

    # A shell starts its background jobs with this signal ignored, and Python then installs no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = dkp.Regressor("gp", inducing=10, steps=10**9, verbose=True)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(x, np.sin(x[:, 0]))
    assert model.summary_["steps"] > 0 and "unfinished" in model.verdict_
    for copy in [model, pickle.loads(pickle.dumps(model))]:
        with pytest.warns(dkp.DataWarning, match="unfinished"):
            assert np.isfinite(copy.predict(x)).all()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_model_predicts_and_fits_after_a_fork() -> None:
    x = np.linspace(0, 6, 3000)[:, None]
    model = dkp.Regressor("dwp", inducing=30, steps=5, n_jobs=2).fit(x, np.sin(x[:, 0]))
    expected = model.predict(x)

    def again() -> None:
        assert_array_equal(model.predict(x), expected)
        assert_array_equal(model.fit(x, np.sin(x[:, 0])).predict(x), expected)

    child = multiprocessing.get_context("fork").Process(target=again, daemon=True)
    child.start()
    child.join(timeout=120)
    assert child.exitcode == 0
