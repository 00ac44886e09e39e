"""Groups, time, events, images and graphs, and the questions that a fitted model answers."""

import numpy as np
import pandas as pd
import pytest
from conftest import Command, quick
from numpy.testing import assert_allclose

import dkp

RANDOM = np.random.default_rng(0)
SITES, EFFECTS = np.repeat(np.arange(12), 6), RANDOM.normal(size=12) * 2
TABLE = pd.DataFrame({"x": RANDOM.normal(size=72), "site": [f"s{site}" for site in SITES]})
Y = (TABLE.x + EFFECTS[SITES] + 0.1 * RANDOM.normal(size=72)).rename("y")


def test_groups_have_effects_and_further_rows_need_no_training() -> None:
    model = dkp.Regressor(depth=1, likelihood="gaussian").fit(TABLE[:66], Y[:66], groups="site")
    effects = pd.DataFrame(model.group_effects(TABLE[:66]))["mean"]
    assert_allclose(effects - effects.mean(), EFFECTS[:11] - EFFECTS[:11].mean(), atol=0.2)
    assert any(it["name"] == "groups.variance[intercept]" for it in model.parameter_summary())

    later = model.condition(TABLE[66:70], Y[66:70])
    assert_allclose(later.predict(TABLE[70:]), Y[70:], atol=0.4)
    assert model.predict(TABLE[70:], return_std=True)[1].min() > 1
    assert_allclose(model.input_gradients(TABLE[:5]).mean, np.ones((5, 1)), atol=0.3)
    assert model.sample_y(TABLE[:3], 4, prior=True).shape == (3, 4)

    by_row, by_site = model.held_out(TABLE[:66], Y[:66]), model.held_out(TABLE[:66], Y[:66], folds=2)
    assert by_row.mean == pytest.approx(by_row.log_densities.mean())
    pooled = dkp.Regressor(depth=1, likelihood="gaussian").fit(TABLE[["x"]][:66], Y[:66]).held_out(TABLE[:66], Y[:66])
    assert [it["name"] for it in dkp.rank({"pooled": pooled, "sites": by_row})] == ["sites", "pooled"]
    with pytest.raises(ValueError, match="different ways"):
        dkp.rank({"new sites": by_site, "known": by_row})


def test_an_order_and_events_are_those_of_the_command(command: Command) -> None:
    event, day = Y < 2, pd.Series(np.arange(72), name="day")
    model = quick().fit(TABLE, Y.clip(upper=2), order=day, event=event)
    TABLE.assign(y=Y.clip(upper=2), day=day, lost=(~event).astype(int)).to_csv("rows.csv", index=False)
    flags = "--model gp --inducing 8 --steps 10 --order-by day --ignore day --right-censored lost"
    command(f"fit rows.csv --target y {flags} -o model.dkp")
    assert_allclose(model.predict(TABLE), command("predict model.dkp rows.csv")["mean"], rtol=1e-6)
    assert model.evaluate(TABLE, Y.clip(upper=2), event=event)["censored"] == (~event).sum()
    with pytest.raises(ValueError, match="`event`"):
        quick().fit(TABLE, Y, event=Y)


def test_images_are_read_beside_a_table() -> None:
    pixels = np.clip(128 + 20 * EFFECTS[SITES, None, None] + RANDOM.normal(size=(72, 4, 4)), 0, 255).round()
    nodes = {
        "image": dkp.nodes.Branch(dkp.Patches(inducing=2), [dkp.AveragePool()]),
        "columns": dkp.nodes.Ard(),
        "both": dkp.nodes.Sum(["image", "columns"]),
    }
    output = dkp.Output(dkp.Linear(), dkp.SparseGaussian(), from_=["both"])
    model = dkp.Model(inducing=4, nodes=nodes, output=output, likelihood=dkp.Gaussian())
    X = dkp.Images(pixels, TABLE[["x"]])
    assert dkp.Regressor(model, members=1, steps=400).fit(X, Y).score(X, Y) > 0.95
    with pytest.raises(ValueError, match="0 to 255"):
        dkp.Images(pixels / 255)


def test_nodes_and_whole_graphs_are_predicted() -> None:
    edges = [(node - 1, node) for node in range(1, 72) if SITES[node - 1] == SITES[node]]
    graphs, totals = dkp.Graph(TABLE[["x"]], edges, graph_id=TABLE.site), TABLE.x.groupby(SITES).sum()
    model = dkp.Regressor(depth=1, inducing=4, members=1, steps=300).fit(graphs, totals)
    assert model.score(graphs, totals) > 0.9 and model.evaluate(graphs, totals)["rows"] == 12
    with pytest.raises(ValueError, match="graph_id"):
        model.predict(TABLE)

    signs = np.where(SITES % 2 == 0, "even", "odd")
    nodes = dkp.Graph(np.eye(2)[SITES % 2] + 0.5 * RANDOM.normal(size=(72, 2)), edges)
    labels = np.where(np.arange(72) % 6 == 0, signs, None)
    assert (dkp.Classifier().fit(nodes, labels).predict(nodes) == signs).mean() > 0.9


def test_a_frozen_gram_matrix_is_a_node_of_another_model() -> None:
    first = dkp.Regressor("dkm", plain=True, inducing=6, steps=20).fit(TABLE[["x"]], Y)
    output = dkp.Output(dkp.Matern(), dkp.GlobalInducing(), from_=["old"])
    model = dkp.Model(inducing=6, nodes={"old": first.frozen("layers.0")}, output=output, likelihood=dkp.Gaussian())
    second = dkp.Regressor(model, steps=10).fit(3 * TABLE[["x"]] + 1, Y)
    rows = TABLE[["x"]][:4]
    assert_allclose(second.gram_matrices(rows)["old"], first.gram_matrices(rows)["layers.0"], atol=1e-5)


def test_an_embedding_fills_a_gap() -> None:
    table = np.outer(TABLE.x, [1.0, 2.0, -1.0])
    truth, table[3, 1] = table[3, 1], np.nan
    found = dkp.embed(table, 1, steps=400)
    assert found.means.shape == (72, 1) and found.filled[4, 1] == table[4, 1]
    assert found.lower[3, 1] < truth < found.upper[3, 1] and abs(found.filled[3, 1] - truth) < 0.3
