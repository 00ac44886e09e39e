//! The recipe for tables, with its slots.

use super::candidates::{Candidate, suits_the_default};
use super::design::{Design, Slots};
use super::members::Joint;
use super::search::{Findings, Search};
use super::survey::Survey;
use super::{forecast, report};
use crate::effort::Effort;
use crate::plan::Plan;
use crate::recipe::Recipe;
use crate::screening::screened::Screening;
use crate::trials::{Choice, Trials};
use dkp_core::wording::short_name;
use dkp_core::{BatchSource, Error, Kernel, Layer, Likelihood, Model, Result, Schema};
use dkp_posteriors::Warped;

/// The default for tables. It is a mixture of several models, weighted by their density on held-out rows and then fitted to all.
/// Those rows also choose its likelihood and its bounds.
///
/// A Gaussian or a deep Wishart process is always among them, and speaks for the whole. Each slot that is filled replaces one part of the
/// processes, and leaves the rest as it is.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableRecipe {
    /// The layers, counting the output. By default, members of one and of two are tried. With 1, none has a hidden layer.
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

    /// Why it cannot take its likelihoods.
    pub fn objection(&self) -> Option<String> {
        let likelihood = self.likelihoods.iter().find(|likelihood| !suits_the_default(&***likelihood))?;
        Some(format!("the default model cannot take the `{}` likelihood", short_name(likelihood.typetag_name())))
    }

    /// Its deepest model for a table of a thousand rows and a few columns.
    pub fn typical_model(&self) -> Result<Model> {
        let schema = Schema::new(vec!["x".into()], vec!["y".into()]);
        let likelihood =
            Candidate::given(self.likelihoods.first().cloned().unwrap_or_else(|| Warped::new().into()), &schema);
        Design { slots: self.slots.clone(), ..Design::new(likelihood, self.depth.unwrap_or(Self::DEPTH), 1_000, 8) }
            .model()
    }

    /// Gives each of several targets the members that it would have by itself, beside the `joint` model of them all; and gives what was
    /// found for each, with its place.
    fn specialise(&self, joint: &mut Findings, trials: &mut Trials<'_>) -> Result<Vec<(usize, Findings)>> {
        let (names, plan, mut of_targets) = (trials.data().schema().targets(), joint.plan.clone(), Vec::new());
        let Some(trial) = joint.trial.as_mut().filter(|_| names.len() > 1) else { return Ok(of_targets) };
        for (target, name) in names.iter().enumerate() {
            let leader = Joint { plan: plan.clone(), trial: trial.clone(), target };
            let search = |own: &mut Trials<'_>| {
                let survey = self.survey(own.data()).mixing_with(&joint.design.likelihood, own.data().schema());
                Search::run(survey, self.depth.is_some(), Some(leader), own)
            };
            let Some(mut own) = trials.for_target(target, search)? else { continue };
            if let Some(own) = own.trial.take() {
                *trial = trials.with_target(trial, target, &own)?;
            }
            for mut companion in own.plan.procedure.companions.drain(..) {
                companion.target = Some(name.clone());
                joint.plan.procedure.companions.push(companion);
            }
            of_targets.push((target, own));
        }
        Ok(of_targets)
    }

    fn survey(&self, data: &dyn BatchSource) -> Survey {
        Survey::new(data, &self.likelihoods, self.depth.unwrap_or(Self::DEPTH), &self.slots)
    }
}

impl Recipe for TableRecipe {
    fn candidates(&self, data: &dyn BatchSource) -> Result<Vec<Plan>> {
        let is_table = data.schema().is_plain_table();
        if let Some(objection) = self.objection().or((!is_table).then(|| "the data are not a table".into())) {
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
        let mut findings = Search::run(self.survey(trials.data()), self.depth.is_some(), None, trials)?;
        let of_targets = self.specialise(&mut findings, trials)?;
        let date = findings.survey.axes.iter().find(|axis| axis.is_date);
        let forecast = date.map(|date| forecast::forecast(date, &findings.design, trials)).transpose()?.flatten();

        let mut choice = trials.choice(findings.plan.clone(), findings.trial.take());
        if let Some(check) = &mut choice.check {
            forecast.into_iter().for_each(|forecast| forecast::report(forecast, check));
            report::add_findings(check, &findings, &of_targets, !self.likelihoods.is_empty(), trials.data());
        }
        Ok(choice)
    }
}
