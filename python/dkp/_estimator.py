"""What the regressor and the classifier share."""

import copy
import json
import os
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _arguments, _native, _state, _tables
from ._arguments import Beside, Counts
from ._frames import Frame, frame_of
from ._held_out import HeldOut
from ._progress import ProgressLine
from ._results import Gradients, Report
from ._spec import Model, Settings, plain
from ._structured import IMAGE, Images, Structured, for_each_row, structure_of
from ._tables import Column
from ._warnings import warn, warned
from .components import ApproxPosterior, Kernel, Likelihood

Floats = NDArray[np.float64]
Fitted = TypeVar("Fitted", bound="Estimator")

# The parameters that are fit options of the same name.
OPTIONS = (
    "depth",
    "inducing",
    "width",
    "kernel",
    "likelihood",
    "posterior",
    "plain",
    "engine",
    "members",
    "steps",
    "time",
    "batch",
    "learning_rate",
    "device",
)


class Estimator(BaseEstimator):
    """With no parameters, trials on held-out rows choose the model, as they do for `dkp fit`.

    Parameters
    ----------
    model : str or Model, optional
        A preset, such as "gp", "dwp" or "dkm", or a whole model.
    depth, inducing, width, kernel, likelihood, posterior, plain : optional
        Parts of the model, as the flags of `dkp fit` with those names. A component may be text, as in "matern".
    engine, members, steps, time, batch, learning_rate, device : optional
        The run, likewise. `time` is in seconds.
    categorical : str, int, or list of str, int or bool
        Columns that are categories although they hold numbers, by name, by index or as a mask. Those of a categorical
        type need no naming.
    sequence : str or int, optional
        A column of text, DNA, proteins or SMILES, which a transformer reads.
    tokens : {"characters", "words"}, optional
        What those sequences are cut into.
    image : str or int, optional
        A column of the paths of PNG or JPEG files. For images in memory, give X as `dkp.Images`.
    options : dict, optional
        Any other fit options, by name.
    random_state : int, RandomState or None
        The seed. The default is that of the command, and None takes one from NumPy's global generator.
    n_jobs : int, optional
        The threads, which never change a result. By default they are `OMP_NUM_THREADS`, or one for each core.
        -1 is every core that the process may use, and -2 all but one.
    verbose : bool, optional
        Whether to show progress. By default, a long fit does so in a terminal or a notebook.
    """

    def __init__(
        self,
        model: str | Model | None = None,
        *,
        depth: int | None = None,
        inducing: int | None = None,
        width: int | None = None,
        kernel: str | Kernel | None = None,
        likelihood: str | Likelihood | None = None,
        posterior: str | ApproxPosterior | None = None,
        plain: bool = False,
        engine: str | None = None,
        members: int | None = None,
        steps: int | None = None,
        time: float | None = None,
        batch: int | None = None,
        learning_rate: float | None = None,
        device: str | None = None,
        categorical: str | int | Sequence[str | int] | NDArray[Any] | None = (),
        sequence: str | int | None = None,
        tokens: str | None = None,
        image: str | int | None = None,
        options: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.model = model
        self.depth = depth
        self.inducing = inducing
        self.width = width
        self.kernel = kernel
        self.likelihood = likelihood
        self.posterior = posterior
        self.plain = plain
        self.engine = engine
        self.members = members
        self.steps = steps
        self.time = time
        self.batch = batch
        self.learning_rate = learning_rate
        self.device = device
        self.categorical = categorical
        self.sequence = sequence
        self.tokens = tokens
        self.image = image
        self.options = options
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def verdict_(self) -> str:
        """What the fit found on rows that it held out, or how well its chains agree, in plain words."""
        return " ".join(self._description("verdict"))

    @property
    def summary_(self) -> dict[str, Any]:
        """How the fit went: its steps, its objective, and the figures behind its verdict."""
        return dict(self._description("summary"))

    @property
    def spec_(self) -> Model:
        """The model that was fitted."""
        return Model(**self._description("spec"))

    @property
    def parameters_(self) -> dict[str, Floats]:
        """Each learned matrix, by its path."""
        return dict(self._fitted().parameters())

    def gram_matrices(self, X: Any) -> dict[str, Floats]:
        """The mean Gram matrix between the rows of `X` at each layer or node, by its path."""
        return dict(warned(self._used().grams(self._columns(X))))

    def novelty(self, X: Any) -> Floats:
        """For each row, from 0 among the training rows to 1 far from them."""
        return warned(self._used().novelty(self._columns(X)))

    def input_gradients(self, X: Any) -> Gradients:
        """How the latent function's mean and variance change with each input, at each row."""
        names, both = warned(self._used().gradients(self._columns(X)))
        return Gradients(names, *(both[:, :, 0] if both.shape[2] == 1 else both))

    def parameter_summary(self, level: float = 0.95) -> list[dict[str, Any]]:
        """The `name`, `estimate` and any `interval` of each parameter, and whether it `has_own_units` of the data."""
        return list(json.loads(self._used().parameter_summary(level)))

    def group_effects(self, X: Any) -> list[dict[str, Any]]:
        """The `mean` and the `sd` of each `term` of each `group` that has a row in `X`."""
        return list(json.loads(warned(self._used().group_effects(self._columns(X)))))

    def frozen(self, path: str) -> Settings:
        """One of its `gram_matrices`, as a node for another `Model` in which it learns nothing more."""
        return Settings(**json.loads(self._used().frozen(path)))

    def condition(self: Fitted, X: Any, y: Any, *, exact_members: bool = False, **columns: Any) -> Fitted:
        """A new estimator that has these rows too, with no training. `columns` are `groups`, `event` or `repeats`.

        Some members of a mixture, such as trees, can take rows only by training. `exact_members` leaves those out.
        """
        model, later = self._used().exact_members() if exact_members else self._used(), copy.copy(self)
        later._model = warned(model.condition(*self._scored(X, y, **columns)))
        return later

    def held_out(
        self, X: Any, y: Any, folds: int | None = None, *, exact_members: bool = False, **columns: Any
    ) -> HeldOut:
        """Each training row's density given the others: in closed form, or by fitting without each of some `folds`.

        `columns` are those that `fit` had beside X and y. `exact_members` is as in `condition`.
        """
        model = self._used().exact_members() if exact_members else self._used()
        seed, threads = _arguments.seed(self.random_state), _arguments.threads(self.n_jobs)
        return HeldOut(model.held_out(*self._scored(X, y, **columns), folds, seed, threads))

    def evaluate(
        self, X: Any, y: Any, level: float = 0.95, sample_weight: Any = None, repeats: Any = None, event: Any = None
    ) -> dict[str, float]:
        """The scores of `dkp evaluate`, with intervals that should cover `level` of the rows."""
        scored = self._scored(X, y, sample_weight, repeats, event=event)
        return dict(json.loads(warned(self._used().evaluate(*scored, level))))

    def report(
        self, X: Any, y: Any, level: float = 0.95, sample_weight: Any = None, repeats: Any = None, event: Any = None
    ) -> Report:
        """The page of `dkp report`."""
        return Report(warned(self._used().report(*self._scored(X, y, sample_weight, repeats, event=event), level)))

    def save(self, path: str | os.PathLike[str], with_rows: bool = False) -> None:
        """Writes the model file, which the command and `dkp.load` open.

        That holds no training row. Any that the model keeps go to `PATH.rows` beside it, or into it too `with_rows`.
        """
        self._fitted().save(path, _state.state_of(self), bool(with_rows))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._model: _native.Model = self._model.on(_arguments.threads(self.n_jobs), "cpu")

    def _target_columns(self, y: Any, names: list[str]) -> list[Column]:
        raise NotImplementedError

    def _match_classes(self) -> None:
        """Finds each label among the model's classes, if it has any."""

    def _fitted(self) -> _native.Model:
        check_is_fitted(self)
        return self._model

    def _used(self) -> _native.Model:
        """The model, after a warning if its fit never ended."""
        warn(self._fitted().warnings())
        return self._model

    def _description(self, key: str) -> Any:
        return json.loads(self._fitted().describe())[key]

    def _scored(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        repeats: Any = None,
        groups: Any = None,
        order: Any = None,
        event: Any = None,
    ) -> tuple[list[Column], Counts]:
        """The table to score, and what each of its rows counts for."""
        targets, roles = self._description("targets"), self._description("row_columns")
        outputs = self._target_columns(for_each_row(X, y), targets)
        if event is not None and "right_censored" not in roles:
            raise ValueError("the model was fitted with no `event`, so it takes none")
        for role, values in [("group", groups), ("order_by", order), ("right_censored", _arguments.censored(event))]:
            if role in roles and values is not None and not isinstance(values, str):
                outputs.append(_tables.column(roles[role], for_each_row(X, values)))
        taken = [column.name for column in outputs]
        inputs = [column for column in self._columns(X) if column.name not in taken]
        counts = Counts.of(for_each_row(X, sample_weight), for_each_row(X, repeats), len(outputs[0].cells))
        return inputs + outputs, counts

    def _frame(self, X: Any, reset: bool) -> Frame:
        """The columns of `X`, under the names that the model knows them by."""
        X = X.table if isinstance(X, Structured) else X
        frame = frame_of(X)
        if frame is None:
            # A list that mixes numbers and text would otherwise become text throughout.
            mixed = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
            X = check_array(mixed, dtype=None, ensure_all_finite=False, estimator=self)
            frame = Frame(None, list(X.T))
        if reset and frame.names is not None:
            self.n_features_in_, self.feature_names_in_ = len(frame.names), np.array(frame.names, dtype=object)
        # Columns with names are matched by them, in any order, and all others by position.
        if frame.names is not None and hasattr(self, "feature_names_in_"):
            return frame
        # scikit-learn reads only the shape and the names, and knows fewer kinds of table.
        known = X if len(getattr(X, "shape", ())) == 2 else np.broadcast_to(0.0, frame.shape)
        validate_data(self, known, reset=reset, skip_check_array=True)
        return Frame(self._names(), frame.series)

    def _columns(self, X: Any) -> list[Column]:
        check_is_fitted(self)
        return self._frame(X, reset=False).columns() + structure_of(X)

    def _names(self) -> list[str]:
        """Those of the training columns. An array's are numbered from one, as in a file with no header."""
        return list(map(str, getattr(self, "feature_names_in_", range(1, self.n_features_in_ + 1))))

    def _fit_options(self) -> str:
        options = {name: getattr(self, name) for name in OPTIONS} | {
            "spec" if isinstance(self.model, Model) else "model": self.model,
            "seed": _arguments.seed(self.random_state),
            "threads": _arguments.threads(self.n_jobs),
        }
        return json.dumps(
            plain({key: value for key, value in options.items() if value is not None} | dict(self.options or {}))
        )

    def _fit(self, X: Any, y: Any, target_names: list[Any], given: Beside, classes: bool) -> None:
        """If the fit is stopped early, the estimator takes its last good state before the cause is raised."""
        if self.__sklearn_is_fitted__():
            del self._model
        frame = self._frame(X, reset=True)
        names, columns, (rows, _) = self._names(), frame.columns(), frame.shape
        sequence = None if self.sequence is None else _arguments.column_name("sequence", self.sequence, names)
        typed = [name for name, series in zip(names, frame.series, strict=True) if _tables.is_categorical(series)]
        categorical = _arguments.chosen_columns("categorical", self.categorical, names)

        targets: list[str] = []
        for place, wanted in enumerate(target_names):
            taken = columns + [Column(name, "texts", []) for name in targets]
            targets.append(_tables.unused_name(wanted, "y" if len(target_names) == 1 else f"y{place + 1}", taken))
        columns += self._target_columns(for_each_row(X, y), targets)

        def beside(name: str, values: Any) -> str | None:
            """The name of a column of X that `values` names or repeats, or else of a new column of them."""
            if values is None or isinstance(values, str):
                return values
            _arguments.check_rows(name, np.shape(values), rows)
            new = _tables.column(_tables.unused_name(getattr(values, "name", None), name, columns), values)
            same = [old.name for old in columns[: len(names)] if list(old.cells) == list(new.cells)]
            if same and name in ("groups", "order"):
                return same[0]
            columns.append(new)
            return new.name

        counts = Counts.of(for_each_row(X, given.sample_weight), for_each_row(X, given.repeats), rows)
        group, order = beside("groups", for_each_row(X, given.groups)), beside("order", for_each_row(X, given.order))
        image = None if self.image is None else _arguments.column_name("image", self.image, names)
        is_group_an_input = group in names and not isinstance(given.groups, str)
        others = [sequence, image, None if is_group_an_input else group]
        roles = SimpleNamespace(
            targets=targets,
            classes=classes,
            categorical=[name for name in typed if name not in others] + categorical,
            ignored=[] if order is None or order in names else [order],
            weights=beside("sample_weight", counts.weights),
            repeats=beside("repeats", counts.repeats),
            group=group,
            group_as_input=is_group_an_input,
            order=order,
            censored=beside("censored", _arguments.censored(for_each_row(X, given.event))),
            sequence=sequence,
            tokens=self.tokens,
            image=IMAGE if isinstance(X, Images) else image,
        )
        progress = ProgressLine.of(self.verbose)
        try:
            self._model, messages, stop = _native.fit(columns + structure_of(X), roles, self._fit_options(), progress)
        finally:
            if progress:
                progress.clear()
        self._match_classes()
        warn(messages)
        if stop:
            raise stop

    def _summaries(
        self, X: Any, latent: bool = False, component: str | None = None, quantiles: Any = (), above: Any = ()
    ) -> Floats:
        """By summary, row and column: the mean, the deviation, then the quantiles and chances; or probabilities."""
        wanted = SimpleNamespace(latent=latent, component=component, quantiles=list(quantiles), above=list(above))
        return warned(self._used().predict(self._columns(X), wanted))
