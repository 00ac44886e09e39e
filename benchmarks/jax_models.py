"""The Q_AB-GW deep Wishart process and the DKM of torch_models.py, written so that XLA compiles a step at its best.

Parameters are nested dictionaries and lists with the names that torch_models.py gives them.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy
from jax import Array, lax, random
from jax import numpy as jnp
from jax.scipy import linalg, special, stats

from torch_models import JITTER

Tree = Any
# A function of the parameters, a key, the inputs and the targets.
Objective = Callable[[Tree, Array, Array, Array], Array]
GAMMA_PROPOSALS = 12
LEARNING_RATE = 1e-2


class Factor(NamedTuple):
    """A Cholesky factor L, its inverse, and log |L|."""

    chol: Array
    inverse: Array
    log_det: Array


class Features(NamedTuple):
    """Rows whose inner products are a Gram matrix. `extra` adds to the diagonal of its data block."""

    inducing: Array
    rows: Array
    extra: Array | float = 0.0


class Kernel(NamedTuple):
    """K_ii, its factor, K_ti L^-T, and the variance that the inducing points leave over."""

    ii: Array
    factor: Factor
    whitened: Array
    residual: Array


class Scale(NamedTuple):
    """The posterior's scale matrix is `prior_share` K_ii + `learned`."""

    prior_share: Array
    learned: Array


class Adam(NamedTuple):
    """The flat parameters, and the running mean and mean square of their gradient."""

    parameters: Array
    mean: Array
    mean_square: Array


def positive_lower(raw: Array) -> Array:
    return jnp.tril(raw, -1) + jnp.diag(jnp.exp(jnp.diag(raw)))


@jax.custom_jvp
def factorise(matrix: Array) -> Factor:
    """With the inverse at hand, every later solve is a product, and so is the derivative."""
    chol = jnp.linalg.cholesky(matrix, symmetrize_input=False)
    inverse = linalg.solve_triangular(chol, jnp.eye(len(chol)), lower=True)
    return Factor(chol, inverse, jnp.log(jnp.diag(chol)).sum())


@factorise.defjvp
def factorise_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Factor, Factor]:
    factor = factorise(*primals)
    size = len(factor.chol)
    change = (jnp.tri(size) - jnp.eye(size) / 2) * (factor.inverse @ tangents[0] @ factor.inverse.T)
    return factor, Factor(factor.chol @ change, -change @ factor.inverse, jnp.trace(change))


def standard_gamma(key: Array, alpha: Array) -> Array:
    """Marsaglia and Tsang's method on a fixed number of proposals, since `random.gamma` is a scalar loop on CPUs."""
    fixed = lax.stop_gradient(alpha)
    uniform = random.uniform(key, (2 * GAMMA_PROPOSALS + 1, *alpha.shape))
    normal = special.ndtri(uniform[:GAMMA_PROPOSALS])
    shifted = fixed + 2 / 3
    cube = (1 + normal / jnp.sqrt(9 * shifted)) ** 3
    accepted = jnp.log(uniform[GAMMA_PROPOSALS:-1]) < normal**2 / 2 + shifted * (1 - cube + jnp.log(cube))
    first_accepted = jnp.take_along_axis(cube, accepted.argmax(0)[None], 0)[0]
    # The proposals are of shape alpha + 1, which the last uniform brings down to alpha.
    draw = shifted * first_accepted * uniform[-1] ** (1 / fixed)
    return draw + lax.random_gamma_grad(fixed, draw) * (alpha - fixed)


def squared_exponential(hyper: Tree, features: Features, width: int = 1) -> Kernel:
    """The kernel divided by `width`."""
    inducing, rows, extra = features
    rate = jnp.exp(-2 * hyper["log_lengthscale"])
    log_variance = 2 * hyper["log_deviation"] - numpy.log(width)
    inducing_term = (log_variance - rate * (inducing**2).sum(1)) / 2
    row_term = (log_variance - rate * ((rows**2).sum(1) + extra)) / 2
    # Two more columns take the norms into the product.
    right = jnp.c_[rate * inducing, jnp.ones_like(inducing_term), inducing_term].T
    ii = jnp.exp(jnp.c_[inducing, inducing_term, jnp.ones_like(inducing_term)] @ right)
    ii = ii * (1 + JITTER * jnp.eye(len(inducing)))
    ti = jnp.exp(jnp.c_[rows, row_term, jnp.ones_like(row_term)] @ right)
    factor = factorise(ii)
    whitened = ti @ factor.inverse.T
    residual = jnp.maximum(jnp.exp(log_variance) * (1 + JITTER) - (whitened**2).sum(1), 1e-12)
    return Kernel(ii, factor, whitened, residual)


def readout(parameters: Tree, features: Features, y: Array, noise: Array) -> Array:
    """The expected log-likelihood given one draw of the inducing outputs, minus their KL."""
    kernel = squared_exponential(parameters["kernels"][-1], features)
    size, log_noise = len(kernel.ii), parameters["log_noise"]
    evidence = kernel.factor.chol.T @ parameters["root"]
    _, inverse, log_det = factorise(jnp.eye(size) + evidence @ evidence.T)
    mean = inverse.T @ (inverse @ (evidence @ parameters["root_targets"]))
    kl = y.shape[1] * (((inverse**2).sum() - size) / 2 + log_det) + (mean**2).sum() / 2
    squared_error = (y - kernel.whitened @ (mean + inverse.T @ noise)) ** 2 + kernel.residual[:, None]
    return -(numpy.log(2 * math.pi) + log_noise + squared_error / jnp.exp(log_noise)).sum() / 2 - kl


def dkm_objective(parameters: Tree, key: Array, features: Features, y: Array) -> Array:
    kl = 0.0
    for layer, hyper in zip(parameters["layers"], parameters["kernels"][:-1], strict=True):
        kernel = squared_exponential(hyper, features)
        size = len(kernel.ii)
        gram_chol = positive_lower(layer["raw"]) / size**0.5
        ratio = kernel.factor.inverse @ gram_chol
        kl += ((ratio**2).sum() - size) / 2 + kernel.factor.log_det - jnp.log(jnp.diag(gram_chol)).sum()
        features = Features(gram_chol, kernel.whitened @ ratio, kernel.residual)
    return readout(parameters, features, y, random.normal(key, parameters["root_targets"].shape)) - kl


def draw_posterior(layer: Tree, gamma: Array, normal: Array) -> tuple[Scale, Array, Array]:
    """What needs no kernel: the learned scale, A' T B for all draws, and their share of log P - log Q."""
    size, width = layer["mu"].shape
    column = numpy.arange(width)
    share = jax.nn.sigmoid(layer["logit_share"])
    beta = jnp.exp(layer["log_beta"])
    mu = layer["mu"] / width**0.5
    sigma = jnp.exp(layer["log_sigma"])
    a = layer["a"] / size**0.5

    squares = gamma / beta
    below = mu + sigma * normal
    bartlett = jnp.tril(below, -1) + jnp.eye(size, width) * jnp.sqrt(squares)[:, None]
    mixed = bartlett @ positive_lower(layer["b"])
    mixed = positive_lower(a) @ (mixed + jnp.triu(a, 1) @ mixed)

    alpha, beta, mu, sigma = lax.stop_gradient((jnp.exp(layer["log_alpha"]), beta, mu, sigma))
    on_diagonal = stats.gamma.logpdf(squares, alpha, scale=1 / beta) - (width - 2 - column) / 2 * jnp.log(squares)
    log_q = (on_diagonal.sum() + jnp.tril(stats.norm.logpdf(below, mu, sigma), -1).sum()) / len(gamma)
    log_q -= (size + width - 1 - 2 * column) @ jnp.diag(layer["b"]) + width * jnp.trace(a)
    constant = width / 2 * (width * numpy.log(math.pi) - size * numpy.log(2 * math.pi))
    scale = Scale(1 - share, share * jnp.exp(layer["log_v_scale"]) * (layer["v"] @ layer["v"].T))
    return scale, mixed, constant - special.multigammaln(width / 2, width) - log_q


def wishart_layer(hyper: Tree, features: Features, scale: Scale, mixed: Array, noise: Array) -> tuple[Features, Array]:
    """One draw of a layer's features, and the rest of log P - log Q."""
    width = noise.shape[1]
    kernel = squared_exponential(hyper, features, width)
    posterior = factorise(scale.prior_share * kernel.ii + scale.learned)
    inducing = posterior.chol @ mixed
    white = kernel.factor.inverse @ inducing
    rows = kernel.whitened @ white + jnp.sqrt(kernel.residual)[:, None] * noise
    log_ratio = width * (posterior.log_det - kernel.factor.log_det) - (white**2).sum() / 2
    return Features(inducing, rows), log_ratio


def dwp_objective(parameters: Tree, key: Array, features: Features, y: Array, draws: int) -> Array:
    layers = parameters["layers"]
    size, width = parameters["inducing"].shape
    gamma_key, normal_key, readout_key = random.split(key, 3)
    gamma = standard_gamma(gamma_key, jnp.exp(jnp.array([[layer["log_alpha"]] * draws for layer in layers])))
    normal = random.normal(normal_key, (len(layers), draws, size + len(y), width))
    scales, mixed, log_ratios = zip(*map(draw_posterior, layers, gamma, normal[:, :, :size]), strict=True)

    def first_layer(mixed: Array, noise: Array) -> tuple[Array, Array, Array]:
        drawn, log_ratio = wishart_layer(parameters["kernels"][0], features, scales[0], mixed, noise)
        return drawn.inducing, drawn.rows, log_ratio

    def later_layers(shared: Tree, own: Tree, row_noises: Array, readout_noise: Array) -> Array:
        (inducing, rows, total), mixed = own
        drawn = Features(inducing, rows)
        for hyper, *layer in zip(shared["kernels"][1:-1], shared["layers"], mixed, row_noises, strict=True):
            drawn, log_ratio = wishart_layer(hyper, drawn, *layer)
            total += log_ratio
        return total + readout(shared, drawn, y, readout_noise)

    # The first layer's kernel is the same for all draws, so `vmap` factorises it once.
    first = jax.vmap(first_layer)(mixed[0], normal[0, :, size:])
    row_noises = normal[1:, :, size:].swapaxes(0, 1)
    readout_noises = random.normal(readout_key, (draws, size, y.shape[1]))

    if jax.default_backend() != "cpu":
        # A GPU is fastest with all draws at once.
        all_draws = jax.vmap(later_layers, (None, 0, 0, 0))
        shared, own = parameters | {"layers": scales[1:]}, (first, mixed[1:])
        return sum(log_ratios) + all_draws(shared, own, row_noises, readout_noises).mean()

    # Each draw is differentiated inside the loop, while its matrices are in the cache. The `links` are zero in value,
    # and pass those gradients on.
    live = parameters | {"layers": scales[1:]}, (first, mixed[1:])
    fixed = lax.stop_gradient(live)
    shared, own = fixed
    differentiated = jax.value_and_grad(later_layers, (0, 1))
    values, gradients = lax.map(lambda draw: differentiated(shared, *draw), (own, row_noises, readout_noises))
    links = jax.tree.map(lambda gradient, a, b: (gradient * (a - b)).sum(), gradients, live, fixed)
    return sum(log_ratios) + (values.sum() + sum(jax.tree.leaves(links))) / draws


def elbo_per_row(model: str, draws: int, parameters: Tree, key: Array, x: Array, y: Array) -> Array:
    output_layer = parameters["readout"]
    scale = jnp.exp(-parameters["log_lengthscales"])
    root = output_layer["precision_root"]
    root = root * (jnp.exp(output_layer["log_scale"]) / jnp.diag(root).mean())
    parameters = parameters | {"root": root, "root_targets": root.T @ output_layer["targets"]}
    features = Features(parameters["inducing"] * scale, x * scale)
    if model == "abgw" and parameters["layers"]:
        return dwp_objective(parameters, key, features, y, draws) / len(y)
    return dkm_objective(parameters, key, features, y) / len(y)


def step(
    objective: Objective, unravel: Callable[[Array], Tree], state: Adam, count: int, x: Array, y: Array
) -> tuple[Adam, Array]:
    """Adam's step number `count`, from 1, and the objective before it."""
    elbo, gradient = jax.value_and_grad(lambda flat: objective(unravel(flat), random.key(count), x, y))(
        state.parameters
    )
    mean = 0.9 * state.mean + 0.1 * gradient
    mean_square = 0.999 * state.mean_square + 0.001 * gradient**2
    change = LEARNING_RATE * mean / (1 - 0.9**count) / (jnp.sqrt(mean_square / (1 - 0.999**count)) + 1e-8)
    return Adam(state.parameters + change, mean, mean_square), elbo
