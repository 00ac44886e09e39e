"""Models as values that can be written as specs."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from . import _native

SPEC_VERSION = 3


class Settings:
    """A table in a spec. Its keywords are the spec's keys, with `from_` for `from`."""

    positional: ClassVar[tuple[str, ...]] = ()

    def __init__(self, *values: Any, **settings: Any) -> None:
        if len(values) > len(self.positional):
            raise TypeError(f"{type(self).__name__} takes at most {len(self.positional)} setting(s) without a name")
        self.settings = dict(zip(self.positional, values, strict=False), **settings)

    def to_dict(self) -> dict[str, Any]:
        return {key.removesuffix("_"): plain(value) for key, value in self.settings.items() if value is not None}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(json.dumps(self.to_dict(), sort_keys=True))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self.settings.items())})"


class Component(Settings):
    """A part of a model. Its `type` in a spec is its name with hyphens, unless its class gives another."""

    type_name: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None, positional: str = "") -> None:
        cls.type_name = name or re.sub("(?<=.)(?=[A-Z])", "-", cls.__name__).lower()
        cls.positional = tuple(positional.split())

    def to_dict(self) -> dict[str, Any]:
        return {"type": self.type_name, **super().to_dict()}


class Output(Settings):
    """The output's `kernel` and `readout`, with any `mean` function and the node that it is `from_`."""

    positional = ("kernel", "readout")


class ParameterSpec(Settings):
    """A parameter's `prior`, `value` or `tied_to`, and how it is `inferred`: "point", "variational" or "fixed"."""


class Model(Settings):
    """An `output` and a `likelihood`, over an `input` and `layers`, or over named `nodes` with `inducing` rows.

    `parameters` maps paths to `ParameterSpec`s. A model that cannot work is refused here.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**{"version": SPEC_VERSION, **settings})
        self.to_toml()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """The model in a spec file."""
        return cls(**json.loads(_native.load_spec(path)))

    def to_toml(self) -> str:
        """The spec, as `dkp fit --spec` takes it."""
        return _native.spec_as_toml(json.dumps(self.to_dict()))


def plain(value: Any) -> Any:
    """`value` in the types of JSON."""
    if isinstance(value, Settings):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value
