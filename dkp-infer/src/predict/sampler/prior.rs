//! The prior of a model that has seen no data.

use super::Sampler;
use crate::encoding::Encoding;
use crate::{Description, Summary};
use dkp_core::engine::{Signature, StartRows};
use dkp_core::{Error, Model, Result, Schema, TargetKind, limits};
use dkp_tensor::Options;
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
        let description = Description {
            model: model.clone(),
            schema: Schema::new(names, Vec::new()),
            signature,
            encoding: Encoding::identity(kind, targets),
            draws: Description::DEFAULT_DRAWS,
            seed: 0,
            summary: Summary::default(),
            rows_digest: None,
            relations: None,
            kept: None,
        };
        let starts = Some(parameters.clone());
        Ok(Self { starts, ..Self::new(description, parameters, Options::new()).ignoring_posterior() })
    }

    /// If point estimates are drawn from their priors, the paths of those that the user has set or frozen, which are not.
    pub(super) fn held_parameters(&self) -> Option<Vec<String>> {
        let (starts, now) = (self.starts.as_ref()?, &self.parameters);
        let is_held = |path: &&str| now.get(path).ok() != starts.get(path).ok() || now.is_frozen(path).unwrap_or(false);
        Some(now.paths().filter(is_held).map(str::to_owned).collect())
    }
}

fn check_inputs(inputs: usize) -> Result<()> {
    if (1..=limits::WIDTH).contains(&inputs) {
        return Ok(());
    }
    Err(Error::Setting(format!("a prior takes 1 to {} input columns, not {inputs}", limits::WIDTH)))
}
