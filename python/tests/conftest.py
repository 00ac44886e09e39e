import io
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

import dkp

Command = Callable[[str], pd.DataFrame]


def quick(**parameters: Any) -> dkp.Regressor:
    """A regressor that fits in an instant, for tests that don't need it to be good."""
    return dkp.Regressor("gp", inducing=8, steps=10, **parameters)


@pytest.fixture
def frame() -> pd.DataFrame:
    """A table with a column of every kind, and gaps."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "dose": random.uniform(0, 4, 120).round(3),
            "site": random.choice(["north", "south", "west"], 120),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, 120), unit="D"),
            "treated": random.random(120) < 0.5,
        }
    )
    table["y"] = (np.sin(table.dose) + (table.site == "west") + 0.1 * random.normal(size=120)).round(3)
    table.loc[[3, 50], "dose"] = np.nan
    table.loc[7, "site"] = None
    table.loc[9, "day"] = None
    return table


@pytest.fixture
def command(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Command:
    """Runs the installed `dkp` in an empty folder, and reads the CSV that it prints."""
    monkeypatch.chdir(tmp_path)

    def run(line: str) -> pd.DataFrame:
        done = subprocess.run([Path(sys.executable).with_name("dkp"), *line.split()], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return pd.read_csv(io.StringIO(done.stdout)) if done.stdout else pd.DataFrame()

    return run
