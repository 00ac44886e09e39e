//! The link between a recorded model and its stored parameters.

use crate::parameters::Entry;
use crate::{Constraint, Error, Gram, Parameters, Result, Shape, Var};
use dkp_tensor::Executor;
use ndarray::{ArrayViewMut2, ShapeBuilder};
use std::ops::Range;

#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub path: String,
    pub raw: Var,
    pub shape: Shape,
    pub constraint: Constraint,
    pub fixed: bool,
}

/// What the components declared while they were recorded.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub(crate) parameters: Vec<Declared>,
    pub(crate) penalties: Vec<(String, Var)>,
    pub(crate) grams: Vec<(String, Gram)>,
    pub(crate) inducing: usize,
    pub(crate) stores_targets: bool,
}

impl Trace {
    /// Each KL term, with the path of the component that charged it.
    pub fn penalties(&self) -> &[(String, Var)] {
        &self.penalties
    }

    /// Each Gram and kernel matrix, with its path.
    pub fn grams(&self) -> &[(String, Gram)] {
        &self.grams
    }

    /// The most inducing points in any layer.
    pub fn inducing(&self) -> usize {
        self.inducing
    }

    /// Whether the model keeps the targets of all training rows.
    pub fn stores_targets(&self) -> bool {
        self.stores_targets
    }

    /// The raw value of each parameter.
    pub fn raw_values(&self) -> Vec<Var> {
        self.parameters.iter().map(|declared| declared.raw).collect()
    }

    /// The number of raw values in all parameters.
    pub fn parameter_count(&self) -> usize {
        self.parameters.iter().map(|declared| declared.shape.size()).sum()
    }

    /// A store for these parameters, with every raw value zero.
    pub fn zeroed_parameters(&self) -> Parameters {
        let mut parameters = Parameters::default();
        for &Declared { ref path, shape, constraint, fixed, .. } in &self.parameters {
            let range = parameters.raw.len()..parameters.raw.len() + shape.size();
            parameters.raw.resize(range.end, 0.0);
            parameters.entries.push(Entry { path: path.clone(), shape, constraint, range, frozen: false, fixed });
        }
        parameters
    }

    /// Sets each declared parameter in `executor` to its stored value.
    pub fn feed(&self, parameters: &Parameters, executor: &mut Executor) -> Result<()> {
        for (position, declared) in self.parameters.iter().enumerate() {
            executor.set(declared.raw, 0, parameters.view(find(parameters, position, declared)?))?;
        }
        Ok(())
    }

    /// Copies `outputs`, one for each of [`raw_values`](Self::raw_values), to where their parameters lie in
    /// [`Parameters::raw`]; `into` is as long as that.
    pub fn collect(
        &self,
        outputs: &[Var],
        parameters: &Parameters,
        executor: &Executor,
        into: &mut [f64],
    ) -> Result<()> {
        for (position, (declared, &output)) in self.parameters.iter().zip(outputs).enumerate() {
            let entry = find(parameters, position, declared)?;
            read(executor, output, entry.shape, into.get_mut(entry.range.clone()).unwrap_or_default())?;
        }
        Ok(())
    }

    /// Visits each learned parameter with its place in [`Parameters::raw`], its raw values and its entry of `outputs`.
    /// Only one output at a time is copied, into `buffer`.
    pub fn for_each_learned(
        &self,
        (outputs, executor): (&[Var], &Executor),
        parameters: &mut Parameters,
        buffer: &mut Vec<f64>,
        mut visit: impl FnMut(Range<usize>, &mut [f64], &[f64]),
    ) -> Result<()> {
        for (position, (declared, &output)) in self.parameters.iter().zip(outputs).enumerate() {
            let entry = find(parameters, position, declared)?;
            if entry.is_learned() {
                let (range, shape) = (entry.range.clone(), entry.shape);
                buffer.resize(buffer.len().max(range.len()), 0.0);
                let copy = &mut buffer[..range.len()];
                read(executor, output, shape, copy)?;
                visit(range.clone(), &mut parameters.raw[range], copy);
            }
        }
        Ok(())
    }

    /// The path of each parameter.
    pub fn paths(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        self.parameters.iter().map(|declared| declared.path.as_str())
    }
}

fn find<'a>(parameters: &'a Parameters, position: usize, declared: &Declared) -> Result<&'a Entry> {
    // Nearly always, the store is in the order of declaration.
    let in_order = parameters.entries.get(position).filter(|entry| entry.path == declared.path);
    let entry = in_order.map_or_else(|| parameters.entry(&declared.path), Ok)?;
    if entry.shape != declared.shape {
        return Err(Error::Model(format!(
            "`{}` is stored as {}, but the model needs {}",
            entry.path, entry.shape, declared.shape
        )));
    }
    Ok(entry)
}

pub(super) fn read(executor: &Executor, output: Var, shape: Shape, into: &mut [f64]) -> Result<()> {
    let view = ArrayViewMut2::from_shape((shape.rows, shape.cols).f(), into);
    Ok(executor.get(
        output,
        0,
        0,
        view.map_err(|_| Error::Setting(format!("there is no room for a {shape} matrix")))?,
    )?)
}
