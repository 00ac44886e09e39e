//! Composes a [`Model`].

use crate::graph::{Component, Entry, Nodes};
use crate::model::Output;
use crate::parameter_spec::ParameterSpecs;
use crate::{
    Error, Input, Kernel, Layer, Likelihood, MeanFunction, Model, ModelNode, ParameterSpec, Readout, Result,
    TargetScaling, limits,
};

/// Collects the parts of a [`Model`], from the input to the likelihood.
///
/// A chain has an [`input`](Self::input) and [`layer`](Self::layer)s. A graph has [`node`](Self::node)s instead, in any
/// order, and an output that is taken [from](Self::output_from) one of them.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelBuilder {
    input: Option<Box<dyn Input>>,
    layers: Vec<Box<dyn Layer>>,
    nodes: Nodes,
    inducing: Option<usize>,
    every_row: bool,
    stopping: Option<f64>,
    targets: Option<TargetScaling>,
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

    /// Adds a node that reads columns. Its parameters go under its name.
    pub fn node(self, name: &str, node: impl Into<Box<dyn ModelNode>>) -> Self {
        self.with_entry(name, Vec::new(), Component::Node(node.into()))
    }

    /// Adds a node that joins the nodes named in `from`.
    pub fn node_from(
        self,
        name: &str,
        from: impl IntoIterator<Item = impl ToString>,
        node: impl Into<Box<dyn ModelNode>>,
    ) -> Self {
        let from = from.into_iter().map(|source| source.to_string()).collect();
        self.with_entry(name, from, Component::Node(node.into()))
    }

    /// Adds a node that applies a layer to the node named `from`.
    pub fn layer_from(self, name: &str, from: &str, layer: impl Into<Box<dyn Layer>>) -> Self {
        self.with_entry(name, vec![from.to_owned()], Component::Layer(layer.into()))
    }

    /// Sets the number of inducing rows that a graph's branches share. The default is 100.
    pub fn inducing(self, inducing: usize) -> Self {
        Self { inducing: Some(inducing), every_row: false, ..self }
    }

    /// Makes the training rows themselves a graph's inducing rows, and fixes them there: a full-rank model.
    pub fn every_row(self) -> Self {
        Self { inducing: None, every_row: true, ..self }
    }

    /// Sets a graph's [`output`](Self::output), on the node named `from`.
    pub fn output_from(
        self,
        from: &str,
        kernel: impl Into<Box<dyn Kernel>>,
        readout: impl Into<Box<dyn Readout>>,
    ) -> Self {
        let mut builder = self.output(kernel, readout);
        if let Some(output) = &mut builder.output {
            output.from.push(from.to_owned());
        }
        builder
    }

    /// Sets the output layer's kernel and its read-out.
    pub fn output(self, kernel: impl Into<Box<dyn Kernel>>, readout: impl Into<Box<dyn Readout>>) -> Self {
        let output = Output { from: Vec::new(), kernel: kernel.into(), readout: readout.into(), mean: None };
        Self { output: Some(output), ..self }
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

    /// Sets the chance that a graph's trends stop where the training rows end. Cycles go on in any case.
    ///
    /// Beyond that range, a prediction is then a mixture of trends that go on, bend and stop. Training is not affected.
    pub fn stopping(self, chance: f64) -> Self {
        Self { stopping: Some(chance), ..self }
    }

    /// Sets what is done to a real target, in place of [the usual](Model::target_scaling).
    pub fn targets(self, scaling: TargetScaling) -> Self {
        Self { targets: Some(scaling), ..self }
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
        if self.input.is_none() && self.nodes.is_empty() {
            return Err(missing("input"));
        }
        let model = Model {
            jitter: self.jitter,
            inducing: self.inducing,
            every_row: self.every_row,
            stopping: self.stopping,
            targets: self.targets,
            nodes: self.nodes,
            input: self.input,
            layers: self.layers,
            output: Output { mean: self.mean, ..self.output.ok_or_else(|| missing("output"))? },
            likelihood: self.likelihood.ok_or_else(|| missing("likelihood"))?,
            parameters: self.parameters,
        };
        model.validate()?;
        Ok(model)
    }

    fn with_entry(mut self, name: &str, from: Vec<String>, component: Component) -> Self {
        self.nodes.0.push(Entry { name: name.to_owned(), from, component });
        self
    }
}
