"""The library's warnings, as Python's."""

import inspect
import warnings
from collections.abc import Iterable
from typing import TypeVar

Answer = TypeVar("Answer")


class DataWarning(UserWarning):
    """Something in a table was left out, filled in or never seen in training, or there is reason to doubt a fit."""


def warn(messages: Iterable[str]) -> None:
    """Blames the line that called this package, so that each of the user's calls is warned of."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=level)


def warned(answer: tuple[Answer, list[str]]) -> Answer:
    warn(answer[1])
    return answer[0]
