//! From a recipe and data to a trainer, and from that to a checked model.

use crate::memory::peak_bytes;
use crate::plan::Plan;
use crate::recipe::Recipe;
use crate::screening::copies;
use crate::screening::screened::Screened;
use crate::side_runs::{Adjust, Observer};
use crate::trials::{Choice, Trials};
use dkp_core::{BatchSource, Error, Result};
use dkp_infer::{Checkpoint, Engine, Holdout, RunSettings, SelfCheck, Start, Subset, Trainer};
use std::ops::{ControlFlow, Deref};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A run on images is too long to repeat, so it never sees one image in this many, up to a limit, and is checked on those.
const IMAGES_A_WITHHELD: usize = 20;
const MOST_WITHHELD: usize = 1_000;
/// Under a limit on the time, this share of it is left for a check that follows the run.
const TIME_TO_CHECK: f64 = 0.125;

/// Takes a [`Recipe`] through a fit: it gives the trainer that stands in, then that of the chosen plan, and then the check.
pub struct Planner {
    recipe: Arc<dyn Recipe>,
    adjust: Box<Adjust>,
    screened: Screened,
    /// For each row, the one that it is a copy of, where the screening has left copies in.
    originals: Option<Vec<usize>>,
    candidates: Vec<Plan>,
    wants_check: bool,
}

impl Planner {
    /// Screens `data`, and asks the recipe for its candidates. Without `wants_check`, a model that no trial has scored stays unchecked.
    pub fn new(
        recipe: Arc<dyn Recipe>,
        data: &dyn BatchSource,
        adjust: Box<Adjust>,
        wants_check: bool,
    ) -> Result<Self> {
        let screened = recipe.screening().apply(data)?;
        let candidates = recipe.candidates(&screened.evidence(data))?;
        if candidates.is_empty() {
            return Err(Error::Model("the recipe has no plan for these data; give it at least one candidate".into()));
        }
        let counts_copies = !recipe.screening().copies || data.schema().layout().positions().is_some();
        let originals = (wants_check && counts_copies).then(|| copies::originals(data)).flatten();
        Ok(Self { recipe, adjust, screened, originals, candidates, wants_check })
    }

    /// The plan that stands in until the trials have ended.
    pub fn first(&self) -> &Plan {
        &self.candidates[0]
    }

    /// What was found in the data before any fit.
    pub fn screened(&self) -> &Screened {
        &self.screened
    }

    /// The trainer of the [`first`](Self::first) plan, from its model's own starting values.
    pub fn stand_in<'a, Data: Deref<Target = dyn BatchSource + 'a>>(&self, data: Data) -> Result<Trainer<'a, Data>> {
        let mut plan = self.first().clone();
        (plan.procedure.engine, plan.procedure.rehearsals) = (plan.engine_from_scratch().clone(), Vec::new());
        self.trainer(Choice::untried(plan), Duration::ZERO, data)
    }

    /// The run in a checkpoint, and whether it was begun with other options than these.
    pub fn resume<'a, Data: Deref<Target = dyn BatchSource + 'a>>(
        &self,
        checkpoint: &Checkpoint,
        data: Data,
    ) -> Result<(Trainer<'a, Data>, bool)> {
        let (fitted, saved) = (checkpoint.fitted(), checkpoint.engine());
        let adjusted = (self.adjust)(saved.clone(), Some(fitted.model()));
        // A run that no recipe planned can only be compared with the options that were given.
        let differs = fitted.summary().origin.map_or(adjusted != *saved, |origin| origin != self.origin());
        Ok((self.screened.told_to(adjusted).resume_on(checkpoint, data)?, differs))
    }

    /// Runs the recipe's trials, and sets `trainer` to the start of the chosen plan. If `observer` stops them, it is set to the best
    /// model so far, which is marked as unfinished. Otherwise it gives the choice's [remark](Choice::remark).
    pub fn choose<'a, Data>(
        &self,
        trainer: &mut Trainer<'a, Data>,
        observer: Observer<'_>,
    ) -> Result<ControlFlow<(), Option<String>>>
    where
        Data: Deref<Target = dyn BatchSource + 'a> + Clone,
    {
        let (started, data) = (Instant::now(), trainer.data().clone());
        let evidence = self.screened.evidence(&*data);
        let mut trials = Trials::new(&evidence, &self.candidates, self.originals.as_deref(), &*self.adjust, observer);
        let mut choice = self.recipe.choose(&self.candidates, &mut trials)?;
        if choice.check.is_none() && choice.plan.has_rehearsals() {
            let trial = trials.rehearse("the chosen model", &choice.plan)?;
            choice = trials.choice(choice.plan, trial);
        }
        let company = trials.company(&mut choice)?;
        let (was_stopped, remark) = (trials.runs.was_stopped, choice.remark.take());
        if choice.check.is_some() || choice.plan != *self.first() {
            *trainer = self.trainer(choice, started.elapsed(), data.clone())?;
        }
        company.into_iter().try_for_each(|company| trainer.set_company(company))?;
        if was_stopped {
            (trainer.summary_mut().is_unfinished, trainer.summary_mut().check) = (true, None);
            trainer.conclude()?;
            return Ok(ControlFlow::Break(()));
        }
        trainer.summary_mut().is_default = self.recipe.chooses_the_likelihood();
        Ok(ControlFlow::Continue(remark))
    }

    /// Checks the model of a finished run on held-out rows, unless its trials or its own engine have.
    pub fn check<'a, Data: Deref<Target = dyn BatchSource + 'a>>(
        &self,
        trainer: &mut Trainer<'a, Data>,
        observer: Observer<'_>,
    ) -> Result<()> {
        let (fitted, data) = (trainer.try_fitted()?, &**trainer.data());
        if trainer.summary().check.is_some() || !self.wants_check {
            return Ok(());
        }
        let withheld = &trainer.engine().settings.withheld;
        let mut check = if let Some(check) = &fitted.summary().check {
            check.clone()
        } else if data.schema().layout().positions().is_some() {
            let metrics = fitted.evaluate(&Subset::keeping(data, withheld), SelfCheck::LEVEL).ok();
            let mut check = SelfCheck::new(fitted.model(), metrics.as_ref(), None, data);
            metrics.inspect(|_| check.say("The model was never trained on those images.".into()));
            check
        } else {
            let procedure = fitted.summary().procedure.clone().and_then(|text| serde_json::from_value(text).ok());
            let procedure = procedure.unwrap_or_else(|| self.first().procedure.clone());
            self.second_fit(
                Plan { model: fitted.model().clone(), procedure },
                &trainer.engine().settings,
                data,
                observer,
            )
        };
        self.screened.report(data, &mut check);
        trainer.summary_mut().check = Some(check);
        Ok(())
    }

    /// The check of `plan` by another fit, as long as that with these `settings` but without the held-out rows.
    fn second_fit(
        &self,
        mut plan: Plan,
        settings: &RunSettings,
        data: &dyn BatchSource,
        observer: Observer<'_>,
    ) -> SelfCheck {
        let evidence = self.screened.evidence(data);
        if settings.has_limit() {
            // A trial would otherwise end after its usual steps.
            plan.procedure.engine.settings.default_steps = Some(usize::MAX);
        }
        let plans = [plan];
        let mut trials = Trials::new(&evidence, &plans, self.originals.as_deref(), &*self.adjust, observer);
        // The model has been fitted, so a fault in its trial only leaves it unchecked.
        let trial = trials.rehearse("it on held-out rows", &plans[0]).ok().flatten();
        let mut check = trials.choice(plans[0].clone(), trial).check.unwrap_or_default();
        let (tried, rows) = (trials.training_rows(Plan::TRIAL_ROWS), evidence.rows_with_targets().len());
        let hurry = if settings.time.is_some() { ", in a small share of the time" } else { "" };
        if check.held_out_rows > 0 {
            check.say(format!("Those scores are of a second fit, to {tried} of the {rows} rows{hurry}."));
        } else if trials.runs.was_stopped {
            check.say("The fit is finished, but its check was stopped.".into());
        }
        check
    }

    /// About the most memory that the trials and the run will take, where `trainer` is the one that stands in.
    pub fn peak_bytes<'a, Data: Deref<Target = dyn BatchSource + 'a>>(&self, trainer: &Trainer<'a, Data>) -> usize {
        peak_bytes(
            &self.screened.evidence(&**trainer.data()),
            &self.candidates,
            &*self.adjust,
            trainer.bytes(),
            trainer.kept_rows(),
        )
    }

    /// The trainer of a choice, whose trials have `spent` some of the time.
    fn trainer<'a, Data: Deref<Target = dyn BatchSource + 'a>>(
        &self,
        choice: Choice,
        spent: Duration,
        data: Data,
    ) -> Result<Trainer<'a, Data>> {
        let Choice { plan: Plan { model, mut procedure }, mut check, start, .. } = choice;
        (procedure.engine, procedure.screening) =
            ((self.adjust)(procedure.engine, Some(&model)), self.recipe.screening());
        let mut engine: Engine = self.screened.told_to(procedure.engine.clone());
        let settings = &mut engine.settings;
        (settings.spent, settings.originals) = (spent, self.originals.clone());
        if self.wants_check && check.is_none() && !procedure.engine.inference.checks_itself() {
            if data.schema().layout().positions().is_some() {
                let holdout = Holdout::new(settings.seed).keeping_together(self.originals.clone());
                let fold = holdout.one_in(&*data, IMAGES_A_WITHHELD, MOST_WITHHELD);
                settings.withheld = fold.map(|fold| fold.held_out).unwrap_or_default();
                settings.withheld.sort_unstable();
            } else {
                settings.time = settings.time.map(|time| time.mul_f64(1.0 - TIME_TO_CHECK));
            }
        }
        let mut trainer = engine.start_on(Start::Fresh(&model, start.as_ref()), data)?;
        // An engine's own check is of the very model that it leaves.
        if let Some(check) = check.as_mut().filter(|_| !engine.inference.checks_itself()) {
            self.screened.report(&**trainer.data(), check);
            let (kept, counted) = (trainer.kept_rows(), trainer.inference_run().description().signature().rows());
            if (1..counted).contains(&kept) {
                check.say(format!(
                    "Its summary takes in all {counted} rows, and it keeps a random {kept} as neighbours."
                ));
            }
            trainer.summary_mut().check = Some(check.clone());
        }
        (trainer.summary_mut().procedure, trainer.summary_mut().origin) =
            (serde_json::to_value(&procedure).ok(), Some(self.origin()));
        Ok(trainer)
    }

    /// A checksum of the candidates, as the user's options leave them.
    fn origin(&self) -> u32 {
        let engines = Vec::from_iter(
            self.candidates.iter().map(|plan| (self.adjust)(plan.procedure.engine.clone(), Some(&plan.model))),
        );
        crc32fast::hash(&serde_json::to_vec(&(&self.candidates, engines, self.wants_check)).unwrap_or_default())
    }
}
