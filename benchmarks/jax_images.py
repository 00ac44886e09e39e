"""The convolutional deep kernel machine of torch_images.py, for XLA to compile. Images have their channels last."""

import math
from typing import NamedTuple

import jax
from jax import Array, lax, random
from jax import numpy as jnp

from jax_models import Factor, Tree, factorise, positive_lower
from torch_images import JITTER, MARGIN, STAGES, STRENGTH


class Gram(NamedTuple):
    """`ti` is indexed by image, y, x and inducing point, and `tt` by the first three."""

    ii: Array
    ti: Array
    tt: Array


def with_jitter(gram: Gram) -> Gram:
    return Gram(gram.ii * (1 + JITTER * jnp.eye(len(gram.ii))), gram.ti, gram.tt * (1 + JITTER))


def activate(gram: Gram) -> Gram:
    """Normalises, and takes the arc-cosine kernel."""
    scale = jnp.diag(gram.ii).mean()
    inducing, rows = jnp.diag(gram.ii) / scale, gram.tt / scale + 1e-4

    def block(cross: Array, left: Array) -> Array:
        norm = jnp.sqrt(left)[..., None] * jnp.sqrt(inducing)
        cosine = jnp.clip(cross / scale / norm, MARGIN - 1, 1 - MARGIN)
        return norm * (jnp.sqrt(1 - cosine**2) + (math.pi - jnp.arccos(cosine)) * cosine) / math.pi

    return with_jitter(Gram(block(gram.ii, inducing), block(gram.ti, rows), rows))


def convolve(kernel: Gram, mix: Array, stride: int) -> Gram:
    """`mix` is indexed by new point, old point, y and x."""
    strides, padding = (stride, stride), [(1, 1), (1, 1)]
    ti = lax.conv_general_dilated(kernel.ti, mix, strides, padding, dimension_numbers=("NHWC", "OIHW", "NHWC"))
    tt = lax.reduce_window(kernel.tt, 0.0, lax.add, (1, 3, 3), (1, *strides), [(0, 0), *padding])
    return Gram(jnp.einsum("aiyx,ij,bjyx->ab", mix, kernel.ii, mix, precision="highest") / 9, ti / 9, tt / 9)


def project(kernel: Gram) -> tuple[Factor, Array, Array]:
    """The factor L of K_ii, K_ti L^-T, and the variance that the inducing points leave over."""
    factor = factorise(kernel.ii)
    whitened = kernel.ti @ factor.inverse.T
    return factor, whitened, jnp.maximum(kernel.tt - (whitened**2).sum(-1), 1e-12)


def learn_gram(layer: Tree, kernel: Gram) -> tuple[Gram, Array]:
    """A learned Gram matrix, and its KL from the kernel."""
    size = len(kernel.ii)
    factor, whitened, residual = project(kernel)
    gram_chol = positive_lower(layer["raw"]) / size**0.5
    ratio = factor.inverse @ gram_chol
    features = whitened @ ratio
    kl = ((ratio**2).sum() - size) / 2 + factor.log_det - jnp.log(jnp.diag(gram_chol)).sum()
    ii = jnp.matmul(gram_chol, gram_chol.T, precision="highest")
    return Gram(ii, features @ gram_chol.T, residual + (features**2).sum(-1)), kl


def pool(kernel: Gram) -> Gram:
    _, whitened, residual = project(kernel)
    explained = (whitened.mean((1, 2)) ** 2).sum(-1)
    return Gram(kernel.ii, kernel.ti.mean((1, 2)), explained + residual.mean((1, 2)) / residual[0].size)


def draw_logits(readout: Tree, kernel: Gram, key: Array) -> tuple[Array, Array]:
    """One draw of the latent functions, and the KL of their inducing outputs."""
    size, classes = readout["targets"].shape
    root = readout["precision_root"] * jnp.exp(readout["log_scale"]) / jnp.diag(readout["precision_root"]).mean()
    factor, whitened, residual = project(kernel)
    evidence = factor.chol.T @ root
    _, inverse, log_det = factorise(jnp.eye(size) + jnp.matmul(evidence, evidence.T, precision="highest"))
    mean = inverse.T @ (inverse @ (evidence @ (root.T @ readout["targets"])))
    kl = classes * (((inverse**2).sum() - size) / 2 + log_det) + (mean**2).sum() / 2
    noise = random.normal(key, (size + len(whitened), classes))
    return whitened @ (mean + inverse.T @ noise[:size]) + jnp.sqrt(residual)[:, None] * noise[size:], kl


def objective(parameters: Tree, key: Array, images: Array, labels: Array) -> Array:
    channels = images.shape[-1]
    pixels = Gram(jnp.eye(channels), images / channels**0.5, (images**2).mean(-1))
    gram, total = convolve(pixels, parameters["patches"] / channels**0.5, 1), jnp.zeros(())
    for mix, (_, stride), layer in zip(parameters["mixes"], STAGES, parameters["layers"], strict=True):
        gram, kl = learn_gram(layer, convolve(activate(gram), mix / mix.shape[1] ** 0.5, stride))
        total += STRENGTH * kl
    logits, kl = draw_logits(parameters["readout"], activate(pool(with_jitter(gram))), key)
    fit = jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()
    return fit - (total + kl) / len(images)
