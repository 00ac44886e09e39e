//! The prior of a model that has seen no data.

use super::mixture::Fitted;
use super::sampler::Sampler;
use crate::description::described::Description;
use crate::description::encoding::Encoding;
use crate::posterior::built_in::Learned;
use crate::predict::member::Member;
use dkp_core::engine::{Signature, StartRows};
use dkp_core::{BatchSource, Error, Model, Parameters, Precision, Result, Schema, TargetKind, limits};
use ndarray::Array2;

impl Sampler {
    /// The prior of an unfitted model with `inputs` columns. Nothing is standardised.
    ///
    /// Every parameter that has a prior is drawn from it, unless it is fixed. The others stand at their starts.
    ///
    /// The columns are called `x1`, `x2` and so on, as in a data set with no names. For a graph that reads others, use
    /// [`prior_with_columns`](Self::prior_with_columns).
    pub fn prior(model: &Model, inputs: usize) -> Result<Self> {
        check_inputs(inputs)?;
        let (named, numbered) = (model.named_columns(), Vec::from_iter((1..=inputs).map(|place| format!("x{place}"))));
        match named.iter().find(|&name| !numbered.contains(name)) {
            None => Self::prior_with_columns(model, numbered),
            // A lone column can have only one meaning.
            Some(_) if inputs == 1 && named.len() == 1 => Self::prior_with_columns(model, named),
            Some(name) => Err(Error::Setting(format!(
                "the model reads the column `{name}`, which could be any of the {inputs} input(s); name them in order, \
                 with `Sampler::prior_with_columns`"
            ))),
        }
    }

    /// [`prior`](Self::prior), for rows whose columns have these names, in this order.
    pub fn prior_with_columns(model: &Model, columns: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        model.validate()?;
        let names = Vec::from_iter(columns.into_iter().map(|name| name.to_string()));
        let inputs = names.len();
        check_inputs(inputs)?;
        if let Some(place) = (1..inputs).find(|&place| names[..place].contains(&names[place])) {
            return Err(Error::Setting(format!("two columns are called `{}`; give each its own name", names[place])));
        }
        let kind = model.likelihood().targets();
        let targets = if kind == TargetKind::Class { 2 } else { 1 };
        let signature = Signature::new(inputs, targets, 1)
            .with_column_names(&names)
            .with_jitter(model.jitter().unwrap_or(Signature::DEFAULT_JITTER));
        let parameters =
            model.start(&signature, StartRows::new(Array2::zeros((0, inputs)), Array2::zeros((0, targets))), 0)?;
        let description = Description::without_rows(
            model,
            Schema::new(names, Vec::new()),
            signature,
            Encoding::identity(kind, targets),
        );
        Ok(Self::unconditioned(description, parameters))
    }

    /// The prior of the model that would be fitted to `data`, which gives it its columns and its scales but is no evidence. Its
    /// [`targets`](Self::targets) are prior predictive draws, in the user's units.
    pub fn prior_for(model: &Model, data: &dyn BatchSource) -> Result<Self> {
        let description = Description::new(model, data, Precision::F64, 0)?;
        let parameters = description.starts(data)?;
        Ok(Self::unconditioned(description, parameters))
    }

    fn unconditioned(description: Description, parameters: Parameters) -> Self {
        let starts = Some(parameters.clone());
        // A prior conditions on no rows, whatever its read-out.
        let description = Description { kept: None, ..description };
        let member = Member { description, posterior: Box::new(Learned { parameters }), options: Default::default() };
        let mut sampler = Fitted::of(member).sampler().ignoring_posterior();
        sampler.starts = starts;
        sampler
    }
}

impl Fitted {
    /// Draws from the prior of its leading member. Each parameter that has a prior is drawn from that, and the others stand as they were fitted.
    pub fn prior_sampler(&self) -> Result<Sampler> {
        if self.signature().sampled().is_some() || self.parameters().raw_draws().next().is_some() {
            return Err(Error::Model(
                "this model was sampled, so no parameter has one value; fit it with another engine, and draw from the prior of that".into(),
            ));
        }
        Ok(Sampler::unconditioned(self.description().clone(), self.parameters().clone()))
    }
}

fn check_inputs(inputs: usize) -> Result<()> {
    if (1..=limits::WIDTH).contains(&inputs) {
        return Ok(());
    }
    Err(Error::Setting(format!("a prior takes 1 to {} input columns, not {inputs}", limits::WIDTH)))
}
