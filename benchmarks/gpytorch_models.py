"""GPyTorch's sparse variational GP and deep GP, set up as its own tutorials set them up."""

from collections.abc import Callable

import gpytorch
import torch
from gpytorch import distributions, kernels, likelihoods, means, mlls, variational
from gpytorch.models import ApproximateGP, deep_gps
from torch import Tensor, nn

Objective = tuple[nn.Module, Callable[[], Tensor]]


def strategy(owner: nn.Module, inducing: Tensor) -> variational.VariationalStrategy:
    posterior = variational.CholeskyVariationalDistribution(inducing.shape[-2], batch_shape=inducing.shape[:-2])
    return variational.VariationalStrategy(owner, inducing, posterior, learn_inducing_locations=True)


class SparseGp(ApproximateGP):
    def __init__(self, inducing: Tensor) -> None:
        super().__init__(strategy(self, inducing))
        self.mean = means.ZeroMean()
        self.kernel = kernels.ScaleKernel(kernels.RBFKernel(ard_num_dims=inducing.shape[-1]))

    def forward(self, x: Tensor) -> distributions.MultivariateNormal:
        return distributions.MultivariateNormal(self.mean(x), self.kernel(x))


class Layer(deep_gps.DeepGPLayer):
    """All of a layer's features share one kernel and one set of inducing inputs, as in dkp's deep GP."""

    def __init__(self, inducing: Tensor, outputs: int | None) -> None:
        features = torch.Size([outputs] if outputs else [])
        posterior = variational.CholeskyVariationalDistribution(len(inducing), batch_shape=features)
        shared = variational.VariationalStrategy(self, inducing, posterior, learn_inducing_locations=True)
        super().__init__(shared, inducing.shape[-1], outputs)
        self.mean = means.ZeroMean()
        self.kernel = kernels.ScaleKernel(kernels.RBFKernel(ard_num_dims=inducing.shape[-1]))

    def forward(self, x: Tensor) -> distributions.MultivariateNormal:
        return distributions.MultivariateNormal(self.mean(x), self.kernel(x))


class DeepGp(deep_gps.DeepGP):
    def __init__(self, inducing: Tensor, depth: int) -> None:
        super().__init__()
        widths = [inducing.shape[-1]] * (depth - 1) + [None]
        self.layers = nn.ModuleList(Layer(inducing.clone(), width) for width in widths)

    def forward(self, x: Tensor) -> distributions.MultivariateNormal:
        for layer in self.layers:
            x = layer(x)
        return x


def objective(depth: int, x: Tensor, y: Tensor, size: int, samples: int) -> Objective:
    """The trainable module and its ELBO per row. Depth 1 is the sparse variational GP."""
    inducing, likelihood = x[:size].clone(), likelihoods.GaussianLikelihood()
    model = SparseGp(inducing) if depth == 1 else DeepGp(inducing, depth)
    bound = mlls.VariationalELBO(likelihood, model, len(x))
    elbo = bound if depth == 1 else mlls.DeepApproximateMLL(bound)

    def evaluate() -> Tensor:
        with gpytorch.settings.num_likelihood_samples(samples):
            return elbo(model(x), y[:, 0])

    return nn.ModuleList([model, likelihood]), evaluate
