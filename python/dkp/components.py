"""The components, under their names in Rust. Each takes the settings of its table in a spec."""

from ._spec import Component


class Kernel(Component):
    """A covariance function. `+` and `*` combine two."""

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum([self, other])

    def __mul__(self, other: "Kernel") -> "Kernel":
        return Product([self, other])


class ArcCosine(Kernel): ...


class Constant(Kernel): ...


class Erf(Kernel): ...


class Identity(Kernel): ...


class Linear(Kernel): ...


class Matern(Kernel): ...


class NormalisedGaussian(Kernel): ...


class NormalisedPolynomial(Kernel): ...


class Polynomial(Kernel): ...


class Product(Kernel, positional="factors"): ...


class RationalQuadratic(Kernel): ...


class Scaled(Kernel, positional="kernel"): ...


class SquaredExponential(Kernel): ...


class Sum(Kernel, positional="terms"): ...


class WhiteNoise(Kernel): ...


class Input(Component):
    """The first Gram matrix of a chain."""


class Ard(Input): ...


class Directions(Input): ...


class Patches(Input): ...


class Tokens(Input): ...


class Layer(Component):
    """A map from one Gram matrix to the next."""


class Attention(Layer): ...


class AttentionPool(Layer): ...


class AveragePool(Layer): ...


class Convolution(Layer): ...


class Dropout(Layer): ...


class Fixed(Layer, positional="kernel"): ...


class Flatten(Layer): ...


class GpLayer(Layer, name="gp", positional="kernel"): ...


class GraphConvolution(Layer): ...


class GraphMean(Layer): ...


class GraphSum(Layer): ...


class LowRank(Layer, positional="kernel width"): ...


class Hidden(Layer, positional="kernel prior posterior"): ...


class InputSkip(Layer): ...


class LastToken(Layer): ...


class MeanPool(Layer): ...


class Neighbours(Layer): ...


class Normalise(Layer): ...


class OtherColumns(Layer): ...


class Residual(Layer, positional="layers"): ...


class SequenceConvolution(Layer): ...


class SumPool(Layer): ...


class LayerPrior(Component):
    """A prior over a hidden layer's Gram matrix."""


class InverseWishart(LayerPrior): ...


class KlPenalty(LayerPrior, positional="strength"): ...


class StochasticPenalty(LayerPrior): ...


class Wishart(LayerPrior, positional="width"): ...


class ApproxPosterior(Component):
    """An approximate posterior over a hidden layer's Gram matrix."""


class AbGw(ApproxPosterior): ...


class AGw(ApproxPosterior): ...


class GaussianDkm(ApproxPosterior): ...


class Gw(ApproxPosterior): ...


class InverseWishartPosterior(ApproxPosterior, name="inverse-wishart"): ...


class WishartDkm(ApproxPosterior): ...


class Readout(Component):
    """The posterior over the output functions."""


class Correlated(Readout): ...


class Exact(Readout): ...


class GlobalInducing(Readout): ...


class Modulated(Readout, positional="readout"): ...


class PerTarget(Readout, positional="readout"): ...


class PointValues(Readout): ...


class Sites(Readout): ...


class SparseGaussian(Readout): ...


class TwoHeads(Readout, positional="main kernel second"): ...


class MeanFunction(Component):
    """The mean of the output functions under their prior."""


class ConstantMean(MeanFunction, name="constant"): ...


class LinearMean(MeanFunction, name="linear"): ...


class Likelihood(Component):
    """How the targets depend on the output functions."""


class Bernoulli(Likelihood): ...


class Beta(Likelihood): ...


class Categorical(Likelihood): ...


class Gamma(Likelihood): ...


class Gaussian(Likelihood): ...


class HeavyTailed(Likelihood): ...


class Heteroscedastic(Likelihood): ...


class Hurdle(Likelihood): ...


class Indicator(Likelihood): ...


class LogNormal(Likelihood): ...


class NegativeBinomial(Likelihood): ...


class Ordinal(Likelihood): ...


class Poisson(Likelihood): ...


class StudentT(Likelihood): ...


class Warped(Likelihood): ...


class ParameterPrior(Component):
    """A prior over a parameter."""


class BetaPrior(ParameterPrior, name="beta", positional="alpha beta"): ...


class GammaPrior(ParameterPrior, name="gamma", positional="shape rate"): ...


class HalfNormalPrior(ParameterPrior, name="half-normal", positional="scale"): ...


class HalfStudentTPrior(ParameterPrior, name="half-student-t", positional="dof scale"): ...


class InverseGammaPrior(ParameterPrior, name="inverse-gamma", positional="shape scale"): ...


class LogNormalPrior(ParameterPrior, name="log-normal", positional="median spread"): ...


class NormalPrior(ParameterPrior, name="normal", positional="mean deviation"): ...


class StudentTPrior(ParameterPrior, name="student-t", positional="dof location scale"): ...


class Optimiser(Component):
    """A way of taking steps."""


class Adam(Optimiser): ...


class TrainingObjective(Component):
    """What training maximises."""


class DkmObjective(TrainingObjective, name="dkm"): ...


class Elbo(TrainingObjective): ...


class ImportanceWeighted(TrainingObjective, positional="draws"): ...
