"""Campaigns, and explanations."""

from typing import Any

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose

import dkp

SPACE = {
    "inputs": {"dose": {"from": 0, "to": 10}, "salt": ["none", "some"]},
    "goals": {"response": "maximise"},
}


def response(run: dict[str, Any]) -> Any:
    return "failed" if run["dose"] > 9 else (run["salt"] == "some") - (run["dose"] - 3) ** 2 / 10


def test_asking_and_telling_finds_the_best_run() -> None:
    campaign = dkp.Campaign(SPACE)
    for count in [6, 2, 2, 2]:
        campaign.tell([run | {"response": response(run)} for run in campaign.ask(count)])
    (best,) = campaign.best()
    assert len(campaign.runs) == 12 and best["salt"] == "some" and abs(best["dose"] - 3) < 0.5
    assert "The best run" in campaign.report().html

    again = dkp.Campaign(SPACE)
    again.tell(pandas.DataFrame(campaign.runs))
    assert again.ask() == campaign.ask()


def test_a_run_that_was_asked_for_is_pending_until_it_is_told() -> None:
    campaign = dkp.Campaign(SPACE)
    first, second = campaign.ask(2), campaign.ask(2)
    assert len({run["dose"] for run in first + second}) == 4
    campaign.tell(second[0] | {"response": 1.0})
    assert [run["response"] for run in campaign.runs] == [None, None, 1.0, None]
    with pytest.raises(ValueError, match="much"):
        campaign.tell(first[0] | {"response": "much"})
    campaign.cancel_pending()
    assert campaign.runs == [second[0] | {"response": 1.0}]


def test_a_wrong_space_is_refused() -> None:
    with pytest.raises(ValueError, match="`dose`: `from` is above `to`"):
        dkp.Campaign({"inputs": {"dose": {"from": 2, "to": np.float32(1)}}})


@pytest.mark.filterwarnings("ignore::dkp.DataWarning")
def test_shares_add_up_to_each_prediction() -> None:
    x = np.random.default_rng(0).normal(size=(60, 2))
    numbers = dkp.Regressor(depth=1).fit(x, 3 * x[:, 0])
    found = numbers.explain(x[:4])
    assert_allclose(found.base + found.shares.sum(axis=-1), numbers.predict(x[:4]))
    assert_allclose(found.shares, (x[:4] - x.mean(axis=0)) * [3, 0], atol=0.2)

    classes = dkp.Classifier(depth=1).fit(x, np.where(x[:, 0] > 0, 10, 9))
    found = classes.explain(x[:4])
    assert_allclose(found.base + found.shares.sum(axis=-1), classes.predict_proba(x[:4]), atol=1e-12)
