"""The same models as dkp's in eager PyTorch, with the usual savings taken: the baseline of the benchmark."""

import math

import torch
from torch import Tensor, nn
from torch.distributions import Gamma
from torch.linalg import cholesky

import torch_maths as maths
from torch_maths import Gram

JITTER = 1e-6


def scalar(value: float) -> nn.Parameter:
    return nn.Parameter(torch.tensor(value))


def positive_lower(raw: Tensor) -> Tensor:
    return raw.tril(-1) + torch.diag(raw.diagonal().exp())


def draw_bartlett(samples: int, alpha: Tensor, beta: Tensor, mu: Tensor, sigma: Tensor) -> Tensor:
    roots = Gamma(alpha, beta).rsample((samples, 1)).sqrt()
    return (mu + sigma * torch.randn(samples, *mu.shape)).tril(-1) + torch.eye(*mu.shape) * roots


class SquaredExponential(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.log_lengthscale, self.log_deviation = scalar(0.0), scalar(0.0)

    def forward(self, gram: Gram) -> Gram:
        kernel = maths.squared_exponential(gram, self.log_lengthscale.exp(), (2 * self.log_deviation).exp())
        return maths.with_jitter(kernel, JITTER)


class WishartLayer(nn.Module):
    """Wishart prior of integer width <= P with a `gw`, `agw` or `abgw` posterior."""

    def __init__(self, inducing: Tensor, posterior: str) -> None:
        super().__init__()
        size, self.width = inducing.shape
        self.v = nn.Parameter(torch.randn(size, size))
        self.log_v_scale, self.logit_share = scalar(-math.log(size)), scalar(-4.0)
        self.log_alpha = nn.Parameter(((self.width - torch.arange(self.width)) / 2).log())
        self.log_beta = nn.Parameter(torch.full((self.width,), math.log(0.5)))
        self.mu = nn.Parameter(torch.randn(size, self.width))
        self.log_sigma = nn.Parameter(torch.full((size, self.width), -3.0))
        self.a = nn.Parameter(torch.zeros(size, size)) if posterior != "gw" else None
        self.b = nn.Parameter(torch.zeros(self.width, self.width), requires_grad=posterior == "abgw")

    def forward(self, kernel: Gram, samples: int) -> tuple[Gram, Tensor]:
        size, share = len(self.v), self.logit_share.sigmoid()
        kernel = Gram(*(block / self.width for block in kernel))
        prior_chol = cholesky(kernel.ii)
        post_chol = cholesky((1 - share) * kernel.ii + share * self.log_v_scale.exp() * (self.v @ self.v.T))
        shape = self.log_alpha.exp(), self.log_beta.exp(), self.mu / self.width**0.5, self.log_sigma.exp()
        bartlett, b = draw_bartlett(samples, *shape), positive_lower(self.b)
        mixed, log_det_a = bartlett @ b, maths.log_diagonal(post_chol)
        if self.a is not None:  # A' in LU form, so its log-determinant is a trace
            raw = self.a / size**0.5
            mixed = positive_lower(raw) @ (mixed + raw.triu(1) @ mixed)
            log_det_a = log_det_a + raw.trace()
        factor = post_chol @ mixed
        log_q = maths.ab_gw_log_density(bartlett, log_det_a, b, *(part.detach() for part in shape))
        log_p = maths.wishart_log_density(factor, prior_chol, self.width)
        whitened, residual = maths.project(kernel, prior_chol)
        mean = whitened @ maths.solve_lower(prior_chol, factor)
        return maths.gram_of(factor, mean + residual.sqrt()[..., None] * torch.randn_like(mean)), log_p - log_q


class InverseWishartLayer(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.v = nn.Parameter(torch.randn(size, size))
        self.log_v_scale, self.log_delta, self.log_gamma = scalar(-math.log(size)), scalar(0.0), scalar(0.0)

    def forward(self, kernel: Gram, samples: int) -> tuple[Gram, Tensor]:
        size, delta = len(self.v), self.log_delta.exp()
        kernel = Gram(*(delta * block for block in kernel))
        prior_dof = delta + size + 1
        post_dof = prior_dof + self.log_gamma.exp()
        prior_chol = cholesky(kernel.ii)
        post_chol = cholesky(kernel.ii + self.log_v_scale.exp() * (self.v @ self.v.T))
        zeros = torch.zeros(size, size)
        bartlett = draw_bartlett(samples, (post_dof - torch.arange(size)) / 2, torch.tensor(0.5), zeros, zeros + 1)
        factor = maths.solve_lower(bartlett, post_chol.mT).mT
        log_det = 2 * (maths.log_diagonal(post_chol) - maths.log_diagonal(bartlett))

        def log_density(chol: Tensor, dof: Tensor, trace: Tensor) -> Tensor:
            constant = 0.5 * dof * size * math.log(2) + torch.mvlgamma(dof / 2, size)
            return dof * maths.log_diagonal(chol) - 0.5 * ((dof + size + 1) * log_det + trace) - constant

        prior_trace = (bartlett.mT @ maths.solve_lower(post_chol, prior_chol)).square().sum((-2, -1))
        log_ratio = log_density(prior_chol, prior_dof, prior_trace)
        log_ratio = log_ratio - log_density(post_chol, post_dof, bartlett.square().sum((-2, -1)))
        whitened, residual = maths.project(kernel, prior_chol)
        schur = residual / Gamma((prior_dof + 1) / 2, 0.5).rsample((samples, residual.shape[-1]))
        whitened = whitened + schur.sqrt()[..., None] * torch.randn(*schur.shape, size)
        gram = maths.gram_of(factor, whitened @ maths.solve_lower(prior_chol, factor))
        return gram._replace(tt=gram.tt + schur), log_ratio


class DkmLayer(nn.Module):
    """A learned Gram matrix that starts at the kernel it first sees."""

    def __init__(self, size: int, strength: float) -> None:
        super().__init__()
        self.raw, self.strength, self.started = nn.Parameter(torch.zeros(size, size)), strength, False

    def forward(self, kernel: Gram, samples: int = 1) -> tuple[Gram, Tensor]:
        chol, root = cholesky(kernel.ii), len(self.raw) ** 0.5
        if not self.started:
            self.raw.data = ((root * chol).tril(-1) + torch.diag((root * chol).diagonal().log())).detach()
            self.started = True
        gram_chol = positive_lower(self.raw) / root
        return maths.dkm_extend(kernel, chol, gram_chol), -self.strength * maths.gaussian_kl(gram_chol, chol)


class GlobalInducingReadout(nn.Module):
    """Returns the mean and variance of f given one draw of the inducing outputs, and minus the KL."""

    def __init__(self, targets: Tensor) -> None:
        super().__init__()
        self.targets = nn.Parameter(targets.clone())
        self.precision_root, self.log_scale = nn.Parameter(torch.eye(len(targets))), scalar(0.0)

    def forward(self, kernel: Gram) -> tuple[Tensor, Tensor, Tensor]:
        size, outputs = self.targets.shape
        root = self.precision_root * self.log_scale.exp() / self.precision_root.diagonal().mean()
        chol = cholesky(kernel.ii)
        evidence = chol.mT @ root
        precision_chol = cholesky(torch.eye(size) + evidence @ evidence.mT)
        inverse = maths.solve_lower(precision_chol, torch.eye(size))
        mean = inverse.mT @ (inverse @ (evidence @ (root.T @ self.targets)))
        spread = 0.5 * (inverse.square().sum((-2, -1)) - size) + maths.log_diagonal(precision_chol)
        whitened, residual = maths.project(kernel, chol)
        draw = mean + inverse.mT @ torch.randn_like(mean)
        return whitened @ draw, residual[..., None], -outputs * spread - 0.5 * mean.square().sum((-2, -1))


class Regressor(nn.Module):
    """`depth` counts the output layer, so depth 1 is a sparse GP."""

    def __init__(self, kind: str, depth: int, x: Tensor, y: Tensor, size: int = 100) -> None:
        super().__init__()
        chosen = torch.randperm(len(x))[:size]
        self.inducing, self.log_lengthscales = nn.Parameter(x[chosen]), nn.Parameter(torch.zeros(x.shape[1]))
        special = {"diwp": lambda: InverseWishartLayer(size), "dkm": lambda: DkmLayer(size, 1.0)}
        layer = special.get(kind, lambda: WishartLayer(x[chosen], kind))
        self.layers = nn.ModuleList(layer() for _ in range(depth - 1))
        self.kernels = nn.ModuleList(SquaredExponential() for _ in range(depth))
        self.readout, self.log_noise = GlobalInducingReadout(y[chosen]), scalar(-3.0)

    def forward(self, x: Tensor, samples: int) -> tuple[Tensor, Tensor, Tensor]:
        scale = (-self.log_lengthscales).exp()
        kernel, total = self.kernels[0](maths.gram_of(self.inducing * scale, x * scale)), 0.0
        for layer, next_kernel in zip(self.layers, self.kernels[1:], strict=True):
            gram, log_ratio = layer(kernel, samples)
            kernel, total = next_kernel(gram), total + log_ratio
        mean, variance, minus_kl = self.readout(kernel)
        return mean, variance, total + minus_kl

    def objective(self, x: Tensor, y: Tensor, rows: int, samples: int, kl_weight: float = 1.0) -> Tensor:
        """The ELBO per training row."""
        mean, variance, log_ratio = self(x, samples)
        fit = -0.5 * (math.log(2 * math.pi) + self.log_noise + ((y - mean).square() + variance) / self.log_noise.exp())
        return fit.sum(-1).mean() + kl_weight * log_ratio.mean() / rows
