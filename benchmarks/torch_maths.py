"""The formulas of docs/models.md as plain PyTorch functions. Leading axes are batch axes."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.distributions import Gamma, Normal


class Gram(NamedTuple):
    """Inducing block (P x P), data-inducing block (rows x P) and data diagonal (rows)."""

    ii: Tensor
    ti: Tensor
    tt: Tensor


def diagonal(matrix: Tensor) -> Tensor:
    return matrix.diagonal(dim1=-2, dim2=-1)


def log_diagonal(matrix: Tensor) -> Tensor:
    return diagonal(matrix).abs().log().sum(-1)


def solve_lower(lower: Tensor, right: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(lower, right, upper=False)


def gram_of(inducing: Tensor, rows: Tensor) -> Gram:
    """Inner products of feature rows, with no division by the width."""
    return Gram(inducing @ inducing.mT, rows @ inducing.mT, rows.square().sum(-1))


def squared_exponential(gram: Gram, lengthscale: Tensor, variance: Tensor) -> Gram:
    rate, inducing = lengthscale**-2, diagonal(gram.ii)

    def block(cross: Tensor, left: Tensor) -> Tensor:
        row_term = variance.log() - 0.5 * rate * left[..., :, None]
        return (rate * cross + row_term - 0.5 * rate * inducing[..., None, :]).exp()

    return Gram(block(gram.ii, inducing), block(gram.ti, gram.tt), variance.expand(gram.tt.shape))


def with_jitter(gram: Gram, relative: float) -> Gram:
    return Gram(gram.ii + torch.diag_embed(relative * diagonal(gram.ii)), gram.ti, gram.tt * (1 + relative))


def project(kernel: Gram, chol: Tensor) -> tuple[Tensor, Tensor]:
    """Whitened cross block K_ti L^-T, and the variance that the inducing points leave over."""
    whitened = solve_lower(chol, kernel.ti.mT).mT
    return whitened, (kernel.tt - whitened.square().sum(-1)).clamp(min=1e-12)


def wishart_log_density(factor: Tensor, scale_chol: Tensor, dof: int) -> Tensor:
    """log W(F F^T; L L^T, dof), against the base measure of its rank."""
    size, rank = factor.shape[-2:]
    constant = (
        0.5 * dof * (rank - size) * math.log(math.pi)
        - 0.5 * dof * size * math.log(2)
        - torch.mvlgamma(torch.tensor(dof / 2), rank)
    )
    trace = solve_lower(scale_chol, factor).square().sum((-2, -1))
    return constant - dof * log_diagonal(scale_chol) - 0.5 * trace


def ab_gw_log_density(
    bartlett: Tensor, log_det_a: Tensor, b: Tensor, alpha: Tensor, beta: Tensor, mu: Tensor, sigma: Tensor
) -> Tensor:
    """log Q(A T B B^T T^T A^T), against the base measure of its rank."""
    size, rank = bartlett.shape[-2:]
    below = size - 1 - torch.arange(rank)
    log_t, log_b = diagonal(bartlett).log(), diagonal(b).log()
    entries = Gamma(alpha, beta).log_prob(diagonal(bartlett).square()).sum(-1)
    entries = entries + Normal(mu, sigma).log_prob(bartlett).tril(-1).sum((-2, -1))
    jacobian = (below * log_t + 2 * (below + 1) * log_b).sum(-1) + rank * log_det_a
    return entries - jacobian - (rank - size - 1) * (log_t + log_b).sum(-1)


def gaussian_kl(gram_chol: Tensor, kernel_chol: Tensor) -> Tensor:
    """KL(N(0, G) || N(0, K))."""
    ratio = solve_lower(kernel_chol, gram_chol)
    return 0.5 * (ratio.square().sum((-2, -1)) - ratio.shape[-1]) - log_diagonal(ratio)


def dkm_extend(kernel: Gram, kernel_chol: Tensor, gram_chol: Tensor) -> Gram:
    whitened, residual = project(kernel._replace(ti=kernel.ti.flatten(0, -2), tt=kernel.tt.flatten()), kernel_chol)
    features = whitened @ solve_lower(kernel_chol, gram_chol)
    return Gram(
        gram_chol @ gram_chol.mT,
        (features @ gram_chol.mT).reshape(kernel.ti.shape),
        (residual + features.square().sum(-1)).reshape(kernel.tt.shape),
    )
