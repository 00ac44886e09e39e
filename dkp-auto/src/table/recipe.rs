//! The recipe for tables, with its slots.

use super::candidates::{Candidate, suits_the_default};
use super::design::{Design, Slots};
use super::search::Search;
use super::survey::Survey;
use crate::effort::{Effort, MOST_FUNCTIONS, functions};
use crate::plan::Plan;
use crate::recipe::Recipe;
use crate::screening::screened::Screening;
use crate::trials::{Choice, Trials};
use dkp_core::wording::short_name;
use dkp_core::{BatchSource, Error, Kernel, Layer, Likelihood, Model, Result, Schema};
use dkp_posteriors::{Categorical, Warped};

/// The default for tables. Trials on held-out rows choose its likelihood, its cycles, its depth and its bounds, and the winner is
/// finished on all rows. Each slot that is filled replaces one part of that model, and leaves the rest as it is.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableRecipe {
    /// The layers, counting the output. By default, a trial chooses between one and two.
    pub depth: Option<usize>,
    /// The likelihoods to choose among, from the plainest. By default, they are those that the target's values allow.
    pub likelihoods: Vec<Box<dyn Likelihood>>,
    /// The kernel and the hidden layers.
    pub slots: Slots,
}

impl TableRecipe {
    /// The depth that is tried beside depth 1.
    pub const DEPTH: usize = 2;

    /// The default, with every slot empty.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the [`depth`](#structfield.depth).
    pub fn depth(self, depth: usize) -> Self {
        Self { depth: Some(depth), ..self }
    }

    /// Adds one to the [`likelihoods`](#structfield.likelihoods).
    pub fn likelihood(mut self, likelihood: impl Into<Box<dyn Likelihood>>) -> Self {
        self.likelihoods.push(likelihood.into());
        self
    }

    /// Sets the [kernel](Slots::kernel).
    pub fn kernel(mut self, kernel: impl Into<Box<dyn Kernel>>) -> Self {
        self.slots.kernel = Some(kernel.into());
        self
    }

    /// Sets each [hidden layer](Slots::hidden).
    pub fn hidden(mut self, layer: impl Into<Box<dyn Layer>>) -> Self {
        self.slots.hidden = Some(layer.into());
        self
    }

    /// Why it cannot take these likelihoods, or any table with this schema.
    pub fn objection(&self, schema: Option<&Schema>) -> Option<String> {
        if let Some(likelihood) = self.likelihoods.iter().find(|likelihood| !suits_the_default(&***likelihood)) {
            return Some(format!(
                "the default model cannot take the `{}` likelihood",
                short_name(likelihood.typetag_name())
            ));
        }
        let schema = schema?;
        let usual =
            if schema.classes().is_some() { functions(&Categorical::new(), schema) } else { schema.targets().len() };
        let count = self.likelihoods.first().map_or(usual, |likelihood| functions(&**likelihood, schema));
        (count > MOST_FUNCTIONS).then(|| format!("the default model takes at most {MOST_FUNCTIONS} classes or targets"))
    }

    /// Its deepest model for a table of a thousand rows and a few columns.
    pub fn typical_model(&self) -> Result<Model> {
        let schema = Schema::new(vec!["x".into()], vec!["y".into()]);
        let likelihood =
            Candidate::given(self.likelihoods.first().cloned().unwrap_or_else(|| Warped::new().into()), &schema);
        Design { slots: self.slots.clone(), ..Design::new(likelihood, self.depth.unwrap_or(Self::DEPTH), 1_000, 8) }
            .model()
    }

    fn survey(&self, data: &dyn BatchSource) -> Survey {
        Survey::new(data, &self.likelihoods, self.depth.unwrap_or(Self::DEPTH), &self.slots)
    }
}

impl Recipe for TableRecipe {
    fn candidates(&self, data: &dyn BatchSource) -> Result<Vec<Plan>> {
        let is_table = data.schema().layout() == dkp_core::Layout::Points;
        if let Some(objection) =
            self.objection(Some(data.schema())).or((!is_table).then(|| "the data are not a table".into()))
        {
            return Err(Error::Model(format!("{objection}; use a preset")));
        }
        let Survey { design, candidates, .. } = self.survey(data);
        let plan = |likelihood| {
            let model = Design { likelihood, ..design.clone() }.model()?;
            Ok(Effort::new(&model, data.schema(), design.rows).plan(model))
        };
        candidates.into_iter().map(plan).collect()
    }

    fn screening(&self) -> Screening {
        Screening { copies: true, wild_targets: true }
    }

    fn chooses_the_likelihood(&self) -> bool {
        true
    }

    fn choose(&self, _: &[Plan], trials: &mut Trials<'_>) -> Result<Choice> {
        Search::run(self.survey(trials.data()), self.depth.is_some(), !self.likelihoods.is_empty(), trials)
    }
}
