"""A convolutional deep kernel machine in eager PyTorch. `convolutional.toml` is the same model for dkp."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

import torch_maths as maths
from torch_maths import Gram
from torch_models import DkmLayer, GlobalInducingReadout

STAGES = [(32, 1), (32, 2), (64, 1), (64, 2), (128, 1)]
"""Each layer's inducing points and stride."""
JITTER = 1e-3
STRENGTH = 0.01
MARGIN = 1e-6
"""Keeps the gradient of acos finite."""


def arc_cosine(gram: Gram) -> Gram:
    inducing = maths.diagonal(gram.ii)

    def block(cross: Tensor, left: Tensor) -> Tensor:
        norm = left[..., :, None].sqrt() * inducing[..., None, :].sqrt()
        cosine = (cross / norm).clamp(MARGIN - 1, 1 - MARGIN)
        return norm * ((1 - cosine.square()).sqrt() + (math.pi - cosine.acos()) * cosine) / math.pi

    return Gram(block(gram.ii, inducing), block(gram.ti, gram.tt), gram.tt)


def activate(gram: Gram) -> Gram:
    scale = maths.diagonal(gram.ii).mean()
    return maths.with_jitter(arc_cosine(Gram(gram.ii / scale, gram.ti / scale, gram.tt / scale + 1e-4)), JITTER)


def convolve(kernel: Gram, mix: Tensor, stride: int) -> Gram:
    """`ti` is indexed by image, y, x and old point, and `mix` by new point, old point, y and x."""
    ti = functional.conv2d(kernel.ti.permute(0, 3, 1, 2), mix, stride=stride, padding=1) / 9
    tt = functional.avg_pool2d(kernel.tt[:, None], 3, stride, 1)[:, 0]
    taps = mix.permute(2, 3, 0, 1)
    return Gram((taps @ kernel.ii @ taps.mT).mean((0, 1)), ti.permute(0, 2, 3, 1), tt)


def pool(kernel: Gram) -> Gram:
    images, height, width, size = kernel.ti.shape
    flat = Gram(kernel.ii, kernel.ti.reshape(-1, size), kernel.tt.flatten())
    whitened, residual = maths.project(flat, torch.linalg.cholesky(kernel.ii))
    explained = whitened.reshape(images, -1, size).mean(1).square().sum(-1)
    return Gram(kernel.ii, kernel.ti.mean((1, 2)), explained + residual.reshape(images, -1).mean(1) / (height * width))


class Classifier(nn.Module):
    def __init__(self, channels: int, classes: int, widening: int) -> None:
        super().__init__()
        sizes = [widening * size for size, _ in [STAGES[0], *STAGES]]
        self.patches = nn.Parameter(torch.randn(sizes[0], channels, 3, 3))
        self.mixes = nn.ParameterList(torch.randn(new, old, 3, 3) for old, new in itertools.pairwise(sizes))
        self.layers = nn.ModuleList(DkmLayer(size, STRENGTH) for size in sizes[1:])
        self.readout = GlobalInducingReadout(torch.randn(sizes[-1], classes))

    def objective(self, images: Tensor, labels: Tensor) -> Tensor:
        flat = self.patches.flatten(1)
        ti = functional.conv2d(images, self.patches, padding=1).permute(0, 2, 3, 1) / flat.shape[1]
        tt = functional.avg_pool2d(images.square().mean(1, keepdim=True), 3, 1, 1)[:, 0]
        gram, total = Gram(flat @ flat.T / flat.shape[1], ti, tt), 0.0
        for mix, (_, stride), layer in zip(self.mixes, STAGES, self.layers, strict=True):
            gram, penalty = layer(convolve(activate(gram), mix / mix.shape[1] ** 0.5, stride))
            total = total + penalty
        mean, variance, minus_kl = self.readout(activate(pool(maths.with_jitter(gram, JITTER))))
        logits = mean + variance.sqrt() * torch.randn_like(mean)
        objective: Tensor = (total + minus_kl) / len(images) - functional.cross_entropy(logits, labels)
        return objective
