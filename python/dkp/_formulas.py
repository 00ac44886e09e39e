"""Kernels and likelihoods from Python functions.

A function is called once, on `Var`s that only write down what is done to them. The formula goes into the spec,
so the model trains without Python, and its file opens anywhere.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NoReturn

from .components import Kernel, Likelihood


class Var:
    """A matrix in a formula. Arithmetic is element-wise, and needs no derivative to be written."""

    # NumPy's scalars then leave their arithmetic with a `Var` to it.
    __array_ufunc__ = None

    def __init__(self, kind: str, detail: Any, operands: tuple[Var, ...] = ()) -> None:
        self._kind, self._detail, self._operands = kind, detail, operands

    def __add__(self, other: Var | float) -> Var:
        return _call("add", self, other)

    def __radd__(self, other: float) -> Var:
        return _call("add", other, self)

    def __sub__(self, other: Var | float) -> Var:
        return _call("sub", self, other)

    def __rsub__(self, other: float) -> Var:
        return _call("sub", other, self)

    def __mul__(self, other: Var | float) -> Var:
        return _call("mul", self, other)

    def __rmul__(self, other: float) -> Var:
        return _call("mul", other, self)

    def __truediv__(self, other: Var | float) -> Var:
        return _call("div", self, other)

    def __rtruediv__(self, other: float) -> Var:
        return _call("div", other, self)

    def __pow__(self, exponent: Var | float) -> Var:
        """Any power of a positive matrix, or a whole power of any."""
        if isinstance(exponent, Real) and float(exponent).is_integer():
            return Var("power", int(float(exponent)), (self,))
        return _call("powf", self, exponent)

    def __rpow__(self, base: float) -> Var:
        return _call("powf", base, self)

    def __neg__(self) -> Var:
        return _call("neg", self)

    def __abs__(self) -> Var:
        return self.abs()

    def __lt__(self, other: Var | float) -> Var:
        return _call("less_than", self, other)

    def __gt__(self, other: Var | float) -> Var:
        return _call("less_than", other, self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a Var has no value while it is recorded, so `if` cannot test it; use `(x > 0).select(a, b)`")

    def __float__(self) -> NoReturn:
        raise TypeError("a Var has no value while it is recorded; use its own methods, as in `x.exp()`")

    def max(self, other: Var | float) -> Var:
        return _call("max", self, other)

    def min(self, other: Var | float) -> Var:
        return _call("min", self, other)

    def select(self, if_positive: Var | float, otherwise: Var | float) -> Var:
        return _call("select", self, if_positive, otherwise)

    def with_slope(self, value: Var, slope: Var | float) -> Var:
        """`value`, as a function of this matrix with the derivative `slope`, in place of its own."""
        return _call("with_slope", self, value, slope)

    def square(self) -> Var:
        return _call("square", self)

    def sqrt(self) -> Var:
        return _call("sqrt", self)

    def abs(self) -> Var:
        return _call("abs", self)

    def exp(self) -> Var:
        return _call("exp", self)

    def exp_m1(self) -> Var:
        return _call("exp_m1", self)

    def ln(self) -> Var:
        return _call("ln", self)

    def ln_1p(self) -> Var:
        return _call("ln_1p", self)

    def sin(self) -> Var:
        return _call("sin", self)

    def cos(self) -> Var:
        return _call("cos", self)

    def asin(self) -> Var:
        return _call("asin", self)

    def acos(self) -> Var:
        return _call("acos", self)

    def tanh(self) -> Var:
        return _call("tanh", self)

    def sigmoid(self) -> Var:
        return _call("sigmoid", self)

    def softplus(self) -> Var:
        return _call("softplus", self)

    def erf(self) -> Var:
        return _call("erf", self)

    def erfc(self) -> Var:
        return _call("erfc", self)

    def ln_gamma(self) -> Var:
        return _call("ln_gamma", self)

    def normal_ln_cdf(self) -> Var:
        return _call("normal_ln_cdf", self)


class Pair:
    """The pairs of points (x, y) that a kernel is asked about. Each result has a finite gradient, even where x = y."""

    def xy(self) -> Var:
        """x · y"""
        return Var("input", "xy")

    def xx(self) -> Var:
        """x · x"""
        return Var("input", "xx")

    def yy(self) -> Var:
        """y · y"""
        return Var("input", "yy")

    def sq_dist(self) -> Var:
        """|x − y|²"""
        return Var("input", "sq_dist")

    def distance(self) -> Var:
        """|x − y|"""
        return Var("input", "distance")

    def norm(self) -> Var:
        """|x| |y|"""
        return Var("input", "norm")

    def cosine(self) -> Var:
        """x · y / |x| |y|"""
        return Var("input", "cosine")

    def angle(self) -> Var:
        """The angle between x and y."""
        return Var("input", "angle")

    def same_point(self) -> Var:
        """One where x and y are the very same point, and zero elsewhere."""
        return Var("input", "same_point")


class Context:
    """Learned scalars, each with its name and its start. One name is one parameter, wherever it is asked for."""

    def positive(self, name: str, start: float) -> Var:
        return Var("positive", [name, float(start)])

    def real(self, name: str, start: float) -> Var:
        return Var("real", [name, float(start)])

    def share(self, name: str, start: float) -> Var:
        """Between zero and one."""
        return Var("share", [name, float(start)])


@dataclass(frozen=True)
class Outcome:
    """The distribution of y given f, from which predictions are made. Its family also says what the targets may be."""

    family: str
    parameters: tuple[Var | float, ...]

    @staticmethod
    def normal(mean: Var | float, variance: Var | float) -> Outcome:
        return Outcome(
            "normal",
            (
                mean,
                variance,
            ),
        )

    @staticmethod
    def laplace(location: Var | float, scale: Var | float) -> Outcome:
        return Outcome(
            "laplace",
            (
                location,
                scale,
            ),
        )

    @staticmethod
    def student_t(location: Var | float, scale: Var | float, dof: Var | float) -> Outcome:
        return Outcome(
            "student-t",
            (
                location,
                scale,
                dof,
            ),
        )

    @staticmethod
    def log_normal(location: Var | float, scale: Var | float) -> Outcome:
        return Outcome(
            "log-normal",
            (
                location,
                scale,
            ),
        )

    @staticmethod
    def gamma(shape: Var | float, rate: Var | float) -> Outcome:
        return Outcome(
            "gamma",
            (
                shape,
                rate,
            ),
        )

    @staticmethod
    def beta(alpha: Var | float, beta: Var | float) -> Outcome:
        return Outcome(
            "beta",
            (
                alpha,
                beta,
            ),
        )

    @staticmethod
    def poisson(rate: Var | float) -> Outcome:
        return Outcome("poisson", (rate,))

    @staticmethod
    def negative_binomial(successes: Var | float, chance: Var | float) -> Outcome:
        return Outcome(
            "negative-binomial",
            (
                successes,
                chance,
            ),
        )

    @staticmethod
    def bernoulli(chance: Var | float) -> Outcome:
        return Outcome("bernoulli", (chance,))


class FormulaKernel(Kernel, name="formula"): ...


class FormulaLikelihood(Likelihood, name="formula"): ...


def kernel(function: Callable[[Pair, Context], Var]) -> Kernel:
    """The kernel k(x, y) = `function(pair, cx)`. Use it as a decorator."""
    return FormulaKernel(formula=_formula(function(Pair(), Context())))


def likelihood(
    log_density: Callable[[Var, Var, Context], Var], outcome: Callable[[Var, Context], Outcome]
) -> Likelihood:
    """The likelihood with log p(y | f) = `log_density(f, y, cx)`, which must be that of `outcome(f, cx)`.

    A real y is standardised, and a positive one is divided by its geometric mean.
    """
    f, y = Var("input", "f"), Var("input", "y")
    distribution = outcome(f, Context())
    if not isinstance(distribution, Outcome):
        raise TypeError("`outcome` must return an Outcome, such as `dkp.Outcome.normal(f, variance)`")
    return FormulaLikelihood(
        log_density=_formula(log_density(f, y, Context())),
        family=distribution.family,
        parameters=_formula(*distribution.parameters),
    )


def _var(value: object) -> Var:
    if isinstance(value, Var):
        return value
    if isinstance(value, Real) and math.isfinite(value):
        return Var("constant", float(value))
    raise TypeError(f"a formula is made of Vars and finite numbers, not of {value!r}")


def _call(name: str, *operands: Var | float) -> Var:
    return Var("call", name, tuple(map(_var, operands)))


def _formula(*results: Var | float) -> dict[str, Any]:
    """The steps that lead to `results`, each after those that it uses."""
    ends = [_var(result) for result in results]
    steps: list[dict[str, Any]] = []
    places: dict[Var, int] = {}
    waiting = list(ends)
    while waiting:
        var = waiting[-1]
        if unmade := [operand for operand in var._operands if operand not in places]:
            waiting += reversed(unmade)
        elif waiting.pop() not in places:
            operands = [places[operand] for operand in var._operands]
            detail = {"call": [var._detail, operands], "power": [*operands, var._detail]}.get(var._kind, var._detail)
            places[var] = len(steps)
            steps.append({var._kind: detail})
    return {"steps": steps, "results": [places[end] for end in ends]}
