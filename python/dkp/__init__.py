"""Calibrated predictions from a table, with deep kernel processes and deep kernel machines.

`Regressor` and `Classifier` are scikit-learn estimators. `Model` and the components compose a model of your own, and
`kernel` and `likelihood` make a component from a function.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import nodes as nodes
from ._formulas import Context as Context
from ._formulas import Outcome as Outcome
from ._formulas import Pair as Pair
from ._formulas import Var as Var
from ._formulas import kernel as kernel
from ._formulas import likelihood as likelihood
from ._native import __version__ as __version__
from ._spec import Model as Model
from ._spec import Output as Output
from ._spec import ParameterSpec as ParameterSpec
from ._warnings import DataWarning as DataWarning
from .components import *  # noqa: F403

if TYPE_CHECKING:
    from ._campaign import Campaign as Campaign
    from ._classifier import Classifier as Classifier
    from ._embed import Embedding as Embedding
    from ._embed import embed as embed
    from ._held_out import HeldOut as HeldOut
    from ._held_out import rank as rank
    from ._load import load as load
    from ._regressor import Regressor as Regressor
    from ._results import Explanation as Explanation
    from ._results import Gradients as Gradients
    from ._results import Report as Report
    from ._results import Suggestions as Suggestions
    from ._structured import Graph as Graph
    from ._structured import Images as Images

# These need NumPy or scikit-learn, which takes a second to import. The command should not wait for that.
_MODULES = {
    "Campaign": "_campaign",
    "Classifier": "_classifier",
    "embed": "_embed",
    "Embedding": "_embed",
    "Explanation": "_results",
    "Gradients": "_results",
    "Graph": "_structured",
    "HeldOut": "_held_out",
    "Images": "_structured",
    "load": "_load",
    "rank": "_held_out",
    "Regressor": "_regressor",
    "Report": "_results",
    "Suggestions": "_results",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'dkp' has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return sorted([*globals(), *_MODULES])
