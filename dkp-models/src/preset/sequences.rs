//! The recipe for sequences.

use super::choices::{Preset, Reading, SequenceForm};
use dkp_core::{Layer, Model, ModelBuilder, TargetKind, TargetScaling};
use dkp_kernels::{
    Attention, AttentionPool, Combine, Constant, Fixed, LastToken, Linear, Normalise, NormalisedPolynomial,
    OtherColumns, Residual, SequenceConvolution, SumPool, Tokens,
};
use dkp_posteriors::SparseGaussian;

const INDUCING: usize = 32;
const DEPTH: usize = 2;
const SKIP_SHARE: f64 = 0.8;
/// The first convolution's window holds about this many bits: 15 bases, 7 amino acids or 3 words.
const WINDOW_BITS: f64 = 30.0;
const FEWEST_TAPS: usize = 3;
/// A window this wide is mostly noise around a motif, which only a sharp kernel picks out.
const WIDE_WINDOW: usize = 10;

impl Preset {
    /// A convolution, blocks of attention, pooling, and the table's other columns.
    pub(super) fn transformer_dkm(&self) -> ModelBuilder {
        let (inducing, SequenceForm { reading, tokens }) = (self.inducing.unwrap_or(INDUCING), self.sequence_form);
        // A few different tokens are spanned by a few points.
        let input = Tokens::new().inducing(tokens.map_or(inducing, |count| inducing.min(2 * count.max(2))));
        let window =
            tokens.map_or(0, |count| (WINDOW_BITS / (count.max(4) as f64).log2()).round() as usize).max(FEWEST_TAPS);
        let pooled = || Residual::new(AttentionPool::new()).shortcut(LastToken::new()).into();
        let (input, taps, attention, pool): (_, _, _, Box<dyn Layer>) = match reading {
            Reading::Anywhere => {
                (input.deviation(0.5).from_end(true).dropout(0.05), window, Attention::new(), pooled())
            }
            Reading::ByPlace(places) => {
                (input.deviation(0.3).places(places).dropout(0.01), FEWEST_TAPS, Attention::new(), pooled())
            }
            // A sum gathers the noise of every window, so its windows are narrower.
            Reading::AddingUp(usual) => {
                return self.adding_up(input.deviation(0.5).waves(0), (window / 2).max(FEWEST_TAPS), usual);
            }
            // Leaning to neighbours, or pooling, would let it settle on counting tokens before it has learned to look them up.
            Reading::ToTheEnd => (input, 2, Attention::new().heads(2).locality(0.0), LastToken::new().into()),
        };
        let kernel =
            self.kernel_or(NormalisedPolynomial::new().offset(0.1).degree(if taps < WIDE_WINDOW { 2 } else { 4 }));

        let mut layers: Vec<Box<dyn Layer>> = vec![Normalise::new().each_item(true).into()];
        layers.extend([SequenceConvolution::new().inducing(inducing).taps(taps).into(), Fixed::new(kernel).into()]);
        layers.extend(self.learned_and_normalised());
        for _ in 1..self.depth.unwrap_or(DEPTH) {
            layers.extend([self.branch(attention.clone()), self.branch(self.nonlinearity())]);
        }
        layers.extend([pool, OtherColumns::new().into()]);
        layers.extend(self.learned_and_normalised());
        if !matches!(self.likelihood.targets(), TargetKind::Binary | TargetKind::Class) {
            // A number is seldom linear in mean features, where a logit need only have the right sign.
            layers.push(self.branch(self.nonlinearity()));
        }
        let builder = layers.into_iter().fold(Model::builder().input(input), ModelBuilder::layer);
        builder.output(Linear::new().variance(10.0), SparseGaussian::new())
    }

    /// A function of each window of this many `taps`, summed along the sequence. Nothing is scaled by a sequence's own length.
    fn adding_up(&self, input: Tokens, taps: usize, usual_length: usize) -> ModelBuilder {
        let kernel = self.kernel_or(NormalisedPolynomial::new().offset(0.1).degree(4));
        let convolution = SequenceConvolution::new().inducing(self.inducing.unwrap_or(INDUCING)).taps(taps);
        let learned = || self.learned().into_iter().chain([Normalise::new().into()]);
        let mut layers: Vec<Box<dyn Layer>> = vec![convolution.into(), Fixed::new(kernel).into()];
        layers.extend(learned());
        layers.extend([SumPool::new().per((usual_length.max(1) as f64).sqrt()).into(), OtherColumns::new().into()]);
        layers.extend(learned());
        let builder = layers.into_iter().fold(Model::builder().input(input), ModelBuilder::layer);
        builder.output(Linear::new().plus(Constant::new()), SparseGaussian::new()).targets(TargetScaling::Standardised)
    }

    /// `layer` and a learned Gram matrix, inside a skip connection.
    fn branch(&self, layer: impl Into<Box<dyn Layer>>) -> Box<dyn Layer> {
        self.learned_and_normalised().into_iter().fold(Residual::new(layer).share(SKIP_SHARE), Residual::then).into()
    }
}
