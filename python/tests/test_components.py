"""Models and components that are written in Python."""

import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import Command
from numpy.testing import assert_allclose

import dkp

X = np.random.default_rng(0).normal(size=(80, 2))
Y = np.sin(X[:, 0]) + 0.1 * np.random.default_rng(1).normal(size=80)


@dkp.kernel
def matern(pair: dkp.Pair, cx: dkp.Context) -> dkp.Var:
    r = math.sqrt(5) * pair.distance() / cx.positive("lengthscale", 1.0)
    return cx.positive("variance", 1.0) * (1 + r + r**2 / 3) * (-r).exp()


def test_a_kernel_in_python_is_the_built_in_one(command: Command) -> None:
    settings = {"plain": True, "inducing": 10, "steps": 50, "options": {"precision": "f64"}}
    own, built_in = (dkp.Regressor("dwp", kernel=k, **settings).fit(X, Y) for k in [matern, dkp.Matern()])
    assert_allclose(own.predict(X, return_std=True), built_in.predict(X, return_std=True), atol=1e-6)
    own.save("model.dkp")
    np.savetxt("new.csv", X, delimiter=",")
    assert_allclose(command("predict model.dkp new.csv")["mean"], own.predict(X), rtol=1e-6)


def test_a_likelihood_in_python_is_the_built_in_one() -> None:
    def log_density(f: dkp.Var, y: dkp.Var, cx: dkp.Context) -> dkp.Var:
        variance = cx.positive("variance", 0.05)
        return -0.5 * ((y - f) ** 2 / variance + (math.tau * variance).ln())

    gaussian = dkp.likelihood(log_density, lambda f, cx: dkp.Outcome.normal(f, cx.positive("variance", 0.05)))
    own, built_in = (
        dkp.Regressor("gp", plain=True, inducing=10, steps=50, likelihood=it).fit(X, Y) for it in [gaussian, "gaussian"]
    )
    assert_allclose(own.predict_interval(X), built_in.predict_interval(X), atol=1e-3)

    logistic = dkp.likelihood(lambda f, y, _: y * f - f.softplus(), lambda f, _: dkp.Outcome.bernoulli(f.sigmoid()))
    assert dkp.Classifier(likelihood=logistic).fit(X, Y > 0).score(X, Y > 0) > 0.85


def test_a_formula_cannot_branch_on_a_value() -> None:
    with pytest.raises(TypeError, match="select"):
        dkp.kernel(lambda pair, _: pair.xy() if pair.xy() > 0 else pair.xx())
    with pytest.raises(TypeError, match="x.exp"):
        dkp.kernel(lambda pair, _: math.exp(pair.xy()))


def test_a_model_graph_with_its_terms_and_gram_matrices(tmp_path: Path) -> None:
    graph = dkp.Model(
        inducing=20,
        nodes={
            "first": dkp.nodes.Ard(["a"]),
            "learned": dkp.Hidden(dkp.Matern(), dkp.Wishart(2), dkp.AbGw(), from_=["first"]),
            "curve": dkp.Fixed(dkp.SquaredExponential() + dkp.Constant(), from_=["learned"]),
            "line": dkp.nodes.Ard(["b"]),
            "all": dkp.nodes.Sum(["curve", "line"]),
        },
        output=dkp.Output(dkp.Linear(), dkp.GlobalInducing(), from_=["all"]),
        likelihood=dkp.Gaussian(),
        parameters={"first.lengthscales": dkp.ParameterSpec(prior=dkp.LogNormalPrior(1.0, 1.0))},
    )
    (tmp_path / "spec.toml").write_text(graph.to_toml())
    assert dkp.Model.load(tmp_path / "spec.toml").to_toml() == graph.to_toml()

    x = pd.DataFrame(X, columns=["a", "b"])
    model = dkp.Regressor(graph, steps=400).fit(x, Y + 2 * X[:, 1])
    assert abs(np.polyfit(x.b, model.predict_latent(x, component="line")[0], 1)[0] - 2) < 0.1
    grams = model.gram_matrices(x[:7])
    assert grams["learned"].shape == (7, 7)
    assert_allclose(grams["all"], grams["curve"] + grams["line"], atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "place"),
    [
        (dkp.Kernel, lambda it: {"output": dkp.Output(it, dkp.Exact())}),
        (dkp.Readout, lambda it: {"output": dkp.Output(dkp.Linear(), it)}),
        (dkp.MeanFunction, lambda it: {"output": dkp.Output(mean=it)}),
        (dkp.Likelihood, lambda it: {"likelihood": it}),
        (dkp.Input, lambda it: {"input": it}),
        (dkp.Layer, lambda it: {"layers": [it]}),
        (dkp.LayerPrior, lambda it: {"layers": [dkp.Hidden(prior=it)]}),
        (dkp.ApproxPosterior, lambda it: {"layers": [dkp.Hidden(posterior=it)]}),
        (dkp.ParameterPrior, lambda it: {"parameters": {"path": dkp.ParameterSpec(prior=it)}}),
    ],
)
def test_the_classes_are_those_of_the_library(kind: type, place: Callable[[object], dict[str, object]]) -> None:
    with pytest.raises(ValueError) as refusal:
        dkp.Model(**place({"type": "?"}))
    known = set(re.findall("`([a-z-]+)`", str(refusal.value).split("`?`")[1]))
    assert {own.type_name for own in kind.__subclasses__()} == known


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/tutorial-python.md", "docs/tutorial-depth.md"])
def test_the_examples_in_the_docs_run(page: str, command: Command) -> None:
    examples = re.findall("```python\n(.*?)```", (Path(__file__).parents[2] / page).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
