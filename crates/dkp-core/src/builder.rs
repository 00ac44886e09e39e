//! Composes a [`Model`].

use crate::model::Output;
use crate::parameter_spec::ParameterSpecs;
use crate::{Error, Input, Kernel, Layer, Likelihood, MeanFunction, Model, ParameterSpec, Readout, Result, limits};

/// Collects the parts of a [`Model`], from the input to the likelihood.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelBuilder {
    input: Option<Box<dyn Input>>,
    layers: Vec<Box<dyn Layer>>,
    output: Option<Output>,
    likelihood: Option<Box<dyn Likelihood>>,
    jitter: Option<f64>,
    mean: Option<Box<dyn MeanFunction>>,
    parameters: ParameterSpecs,
}

impl ModelBuilder {
    /// Sets the input layer.
    pub fn input(self, input: impl Into<Box<dyn Input>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// Adds a hidden layer.
    pub fn layer(self, layer: impl Into<Box<dyn Layer>>) -> Self {
        self.repeat(1, layer)
    }

    /// Adds `count` copies of a hidden layer, each with parameters of its own.
    pub fn repeat(mut self, count: usize, layer: impl Into<Box<dyn Layer>>) -> Self {
        // One past the limit is enough for `build` to refuse it.
        self.layers.extend(std::iter::repeat_n(layer.into(), count.min(limits::LAYERS + 1)));
        self
    }

    /// Sets the output layer's kernel and its read-out.
    pub fn output(self, kernel: impl Into<Box<dyn Kernel>>, readout: impl Into<Box<dyn Readout>>) -> Self {
        Self { output: Some(Output { kernel: kernel.into(), readout: readout.into(), mean: None }), ..self }
    }

    /// Sets the mean function, which is otherwise zero. Its parameters go under `output.mean`.
    pub fn mean(self, mean: impl Into<Box<dyn MeanFunction>>) -> Self {
        Self { mean: Some(mean.into()), ..self }
    }

    /// Sets the likelihood.
    pub fn likelihood(self, likelihood: impl Into<Box<dyn Likelihood>>) -> Self {
        Self { likelihood: Some(likelihood.into()), ..self }
    }

    /// Sets the share of each kernel matrix's mean diagonal that is added to its diagonal. By default it is 1e-8 in
    /// double precision and 1e-4 in single.
    pub fn jitter(self, jitter: f64) -> Self {
        Self { jitter: Some(jitter), ..self }
    }

    /// Gives the parameter at `path` a prior or a value, fixes it, makes it variational or ties it to another.
    ///
    /// A `*` in the path stands for any one part, as in `layers.*.kernel.lengthscale`. Where several paths match a
    /// parameter, the one with the fewest counts. A path that matches none is an error.
    pub fn parameter(mut self, path: &str, spec: ParameterSpec) -> Self {
        self.parameters.insert(path, spec);
        self
    }

    /// The model, once it has been [validated](Model::validate).
    pub fn build(self) -> Result<Model> {
        let missing = |part: &str| Error::Model(format!("the model has no {part}; call `.{part}(…)` on the builder"));
        let model = Model {
            jitter: self.jitter,
            input: self.input.ok_or_else(|| missing("input"))?,
            layers: self.layers,
            output: Output { mean: self.mean, ..self.output.ok_or_else(|| missing("output"))? },
            likelihood: self.likelihood.ok_or_else(|| missing("likelihood"))?,
            parameters: self.parameters,
        };
        model.validate()?;
        Ok(model)
    }
}
