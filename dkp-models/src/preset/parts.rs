//! The ways in which a model can depart from its paper.

/// Each field changes one part of a model. A family's recipe reads those for the parts that it has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Parts {
    /// Each input column is warped.
    pub warped_inputs: bool,
    /// The inducing inputs are learned.
    pub learned_inducing_inputs: bool,
    /// The nodes of a graph pass through dropout.
    pub node_dropout: bool,
    /// Each hidden layer lies inside a residual block.
    pub residual_blocks: bool,
    /// The share of a residual block's input that skips its layer at the start.
    pub skip_share: f64,
    /// A Wishart layer's posterior, in place of the papers', is a whitened one.
    pub whitened_wishart: bool,
    /// Which whitened posterior that is.
    pub whitened_form: WishartForm,
    /// The output adds a Matérn kernel to the squared exponential.
    pub rough_output: bool,
    /// The signal's amplitude varies with the inputs.
    pub modulated_signal: bool,
    /// A likelihood's noise function has a read-out of its own.
    pub noise_head: bool,
    /// The read-outs integrate their inducing values out, and don't draw them.
    pub integrated_readouts: bool,
}

/// A form of the generalised Wishart posterior.
#[derive(Clone, Copy, Debug)]
pub(super) enum WishartForm {
    Gw,
    AGw,
}

impl Parts {
    pub const PAPERS: Self = Self {
        warped_inputs: false,
        learned_inducing_inputs: true,
        node_dropout: false,
        residual_blocks: false,
        skip_share: 0.5,
        whitened_wishart: false,
        whitened_form: WishartForm::AGw,
        rough_output: false,
        modulated_signal: false,
        noise_head: false,
        integrated_readouts: false,
    };

    /// Adds the parts that start as the identity, and earn their place through the objective.
    pub fn adaptive(self) -> Self {
        Self {
            warped_inputs: true,
            residual_blocks: true,
            whitened_wishart: true,
            rough_output: true,
            modulated_signal: true,
            noise_head: true,
            ..self
        }
    }

    /// Makes a hidden layer cost next to nothing until it helps.
    pub fn for_few_rows(self) -> Self {
        Self { skip_share: 0.9999, whitened_form: WishartForm::Gw, integrated_readouts: true, ..self }
    }

    /// Keeps a graph's few labelled nodes from being overfitted.
    pub fn for_few_labels(self) -> Self {
        Self { learned_inducing_inputs: false, node_dropout: true, ..self }
    }
}
