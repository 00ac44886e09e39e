//! A mixture of several fits by any inference, which are trained one after another.

use crate::description::described::Description;
use crate::fitted::mixture::Fitted;
use crate::fitted::saving::encoded;
use crate::fitted::self_check::SelfCheck;
use crate::fitted::summary::Summary;
use crate::optimiser::sections::golden_section;
use crate::rows::holdout::Holdout;
use crate::rows::subset::Subset;
use crate::rows::terms;
use crate::run::checkpoint::LoopState;
use crate::run::demands::Demand;
use crate::run::engine::Engine;
use crate::run::inference::{Inference, Run, Step};
use crate::run::memory::{Memory, misfit};
use crate::run::problem::{Problem, Start};
use crate::run::run_loop::RunLoop;
use crate::settings::ascent::Ascent;
use crate::step::evaluation::Objective;
use crate::step::program::Estimate;
use dkp_core::{BatchSource, Error, Model, Parameters, Result, limits};
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::collections::BTreeMap;
use std::time::Duration;

/// One row in this many is held out, up to a limit. Fewer than the least would say too little.
pub(super) const ROWS_A_HELD_OUT: usize = 7;
pub(super) const MOST_HELD_OUT: usize = 1_000;
const LEAST_HELD_OUT: usize = 5;
const SEARCH_STEPS: usize = 10;

/// An equal mixture of fits by another inference, each with a seed of its own. [`Engine::members`] makes one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Ensemble {
    /// The number of fits.
    pub members: usize,
    /// Whether the first half of them never see some rows, on which their mixture is then calibrated and checked.
    #[serde(default = "is_calibrated_by_default")]
    pub calibrated: bool,
    /// The inference of each.
    pub of: Box<dyn Inference>,
}

fn is_calibrated_by_default() -> bool {
    true
}

impl<I: Inference + ?Sized> Engine<I> {
    /// Makes the model an equal mixture of this many fits from different starts, calibrated on held-out rows. That suits
    /// point estimates, which are too sure of themselves.
    ///
    /// The members are trained in turn. They share any limit of steps, passes or time, and otherwise each takes the
    /// [default steps](Self::default_steps). The first half never see a seventh of the rows, up to 1,000. Those choose a scale
    /// for the logits of classes, or else a variance to add to f.
    pub fn members(self, members: usize) -> Engine<Ensemble> {
        let of = self.inference.boxed();
        let ensemble = (&*of as &dyn Any).downcast_ref::<Ensemble>().cloned();
        self.replacing(Box::new(Ensemble { members, ..ensemble.unwrap_or(Ensemble { members, calibrated: true, of }) }))
    }
}

#[typetag::serde(name = "dkp.ensemble")]
impl Inference for Ensemble {
    fn start(&self, problem: &Problem<'_>) -> Result<Box<dyn Run>> {
        if !(1..=limits::MEMBERS).contains(&self.members) {
            return Err(Error::Setting(format!("a model has 1 to {} members, not {}", limits::MEMBERS, self.members)));
        }
        let mut engine = Engine::of(self.clone()).replacing(self.of.clone());
        engine.settings = problem.settings.clone();
        let (course, finished, current) = match problem.start {
            Start::Resume(memory) => Course::resumed(engine, memory, problem.data)?,
            _ => {
                let course = Course::new(self, engine, problem)?;
                let current = course.member(0, problem.data)?;
                (course, Vec::new(), current)
            }
        };
        let mut run = EnsembleRun { course, finished, current, is_over: false };
        run.advance(problem.data, Duration::ZERO)?;
        Ok(Box::new(run))
    }

    fn default_steps(&self) -> usize {
        self.of.default_steps().saturating_mul(self.members)
    }

    fn refusal(&self, demand: Demand) -> Option<&'static str> {
        self.of.refusal(demand)
    }

    fn ascent_mut(&mut self) -> Option<&mut Ascent> {
        self.of.ascent_mut()
    }

    fn checks_itself(&self) -> bool {
        self.calibrated
    }
}

/// What a checkpoint says of the whole ensemble.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Notes {
    /// One for each member.
    pub weights: Vec<f64>,
    /// In order.
    pub held_out: Vec<usize>,
    /// The calibration and the check, once the members that never saw those rows are finished.
    pub findings: Option<(f64, Option<SelfCheck>)>,
    /// The raw values that every member starts from, by path, if not from its own.
    pub start: BTreeMap<String, Vec<f64>>,
    /// Whether the members go on from an earlier model's.
    pub is_warm: bool,
}

/// How each member is started.
struct Course {
    /// That of a member, with the settings of the whole run.
    engine: Engine,
    model: Model,
    notes: Notes,
    /// In a warm start, the earlier members. Those that have begun no longer count.
    earlier: Vec<Fitted>,
}

impl Course {
    fn new(ensemble: &Ensemble, engine: Engine, problem: &Problem<'_>) -> Result<Self> {
        let (model, settings) = (problem.start.model().clone(), problem.settings);
        if let Start::Warm(fitted) = problem.start {
            // Its members have seen the old rows, so none is held out, and any calibration stands.
            let (weights, earlier) = fitted.members().unzip();
            return Ok(Self { engine, model, notes: Notes { weights, is_warm: true, ..Notes::default() }, earlier });
        }
        terms::check(problem.data)?;
        let holdout = Holdout::new(settings.seed).keeping_together(settings.originals.clone());
        let fold = holdout.one_in(problem.data, ROWS_A_HELD_OUT, MOST_HELD_OUT);
        let mut held_out = fold
            .map(|fold| fold.held_out)
            .filter(|rows| ensemble.calibrated && rows.len() >= LEAST_HELD_OUT)
            .unwrap_or_default();
        held_out.sort_unstable();
        // A member that took no step would only blur the others.
        let members = ensemble.members.min(settings.steps.unwrap_or(usize::MAX).max(1));
        let given = if let Start::Fresh(_, given) = problem.start { given } else { None };
        let start = given
            .iter()
            .flat_map(|given| given.learned_matrices())
            .map(|(path, raw)| (path.to_owned(), raw.t().iter().copied().collect()))
            .collect();
        Ok(Self {
            engine,
            model,
            notes: Notes { weights: vec![1.0; members], held_out, start, ..Notes::default() },
            earlier: Vec::new(),
        })
    }

    fn count(&self) -> usize {
        self.notes.weights.len()
    }

    /// How many members never see the held-out rows.
    fn unseeing(&self) -> usize {
        self.count().div_ceil(2)
    }

    fn member(&self, index: usize, data: &dyn BatchSource) -> Result<RunLoop> {
        let (mut engine, count) = (self.engine.clone(), self.count());
        let settings = &mut engine.settings;
        // The data come with the rows that the whole run sets aside or counts otherwise.
        (settings.set_aside, settings.counts) = (Vec::new(), None);
        settings.withheld = if index < self.unseeing() { self.notes.held_out.clone() } else { Vec::new() };
        settings.time =
            settings.time.map(|time| time.saturating_sub(std::mem::take(&mut settings.spent)) / count as u32);
        (settings.turn, settings.seed) = (Some((index, count)), settings.seed ^ (index as u64).rotate_right(16));
        let draws = settings.prediction_draws.unwrap_or(Description::DEFAULT_DRAWS);
        settings.prediction_draws = Some((draws / count).max(1));
        let mut member =
            RunLoop::new(engine, self.earlier.get(index).map_or(Start::Fresh(&self.model, None), Start::Warm), data)?;
        for (path, raw) in &self.notes.start {
            if let Some((range, _)) =
                member.parameters().locate(path).ok().filter(|(range, _)| range.len() == raw.len())
            {
                member.parameters_mut().raw_mut()[range].copy_from_slice(raw);
            }
        }
        Ok(member)
    }

    /// The course, the finished members and the current one, from what [`EnsembleRun::memory`] left.
    fn resumed(engine: Engine, memory: &Memory, data: &dyn BatchSource) -> Result<(Self, Vec<Fitted>, RunLoop)> {
        let (notes, mut state, index): (Notes, LoopState, usize) =
            (memory.note("ensemble")?, memory.note("loop")?, memory.note("current")?);
        let mut members = Vec::from_iter(memory.fitted.members().map(|(_, member)| member));
        let mut fitted =
            members.get(index).filter(|_| index < notes.weights.len()).ok_or_else(|| misfit("current"))?.clone();
        fitted.summary = memory.note::<Summary>("summary")?;
        state.engine.settings = engine.settings.running(&state.engine.settings);
        state.engine.settings.counts = None;
        let own = Memory { fitted, notes: memory.note("member")?, matrices: memory.matrices.clone() };
        let current = RunLoop::in_state(state, Start::Resume(&own), data)?;
        let earlier = if notes.is_warm { members.clone() } else { Vec::new() };
        members.truncate(index);
        Ok((Self { engine, model: own.fitted.model().clone(), notes, earlier }, members, current))
    }
}

struct EnsembleRun {
    course: Course,
    /// The members before the current one.
    finished: Vec<Fitted>,
    current: RunLoop,
    is_over: bool,
}

impl EnsembleRun {
    /// Ends each member that is finished, and begins the next, unless the run has used so much time that there is too little for that.
    fn advance(&mut self, data: &dyn BatchSource, elapsed: Duration) -> Result<()> {
        while !self.is_over && self.current.is_finished() {
            if !self.current.is_complete() {
                self.current.conclude_on(data)?;
            }
            let count = self.finished.len() + 1;
            // Beginning a member and calibrating take time too, which no member's own limit counts.
            let times = self.course.engine.settings.time.zip(self.current.engine().settings.time);
            if times.is_some_and(|(all, own)| !own.is_zero() && elapsed + own / 2 > all) && !self.course.notes.is_warm {
                self.course.notes.weights.truncate(count);
            }
            self.is_over = count == self.course.count();
            let Notes { held_out, findings, .. } = &self.course.notes;
            if (count == self.course.unseeing() || self.is_over) && !held_out.is_empty() && findings.is_none() {
                self.course.notes.findings = Some(self.calibration(data)?);
            }
            if !self.is_over {
                let mut next = self.course.member(count, data)?;
                if !self.course.notes.is_warm {
                    self.current.inference_run().fetch()?;
                    next.parameters_mut().freeze_as(self.current.parameters());
                }
                self.finished.push(self.current.try_fitted()?);
                self.current = next;
            }
        }
        Ok(())
    }

    /// The calibration with the best log-likelihood on the held-out rows, and how the members so far then do there.
    fn calibration(&self, data: &dyn BatchSource) -> Result<(f64, Option<SelfCheck>)> {
        let (mixture, rows) =
            (self.mixed(self.members(self.current.try_fitted()?))?, Subset::keeping(data, &self.course.notes.held_out));
        let score = |amount: f64| mixture.clone().calibrated(amount)?.evaluate(&rows, SelfCheck::LEVEL);
        let scored = |amount: f64| score(amount).map(|metrics| (metrics.test_ll, metrics));
        let (amount, metrics) = golden_section(self.course.model.calibrations().into_inner(), SEARCH_STEPS, scored)?;
        let mut check = SelfCheck::new(&self.course.model, Some(&metrics), None, data);
        let unseeing = self.finished.len() + 1;
        check.say(format!("The scores are those of the {unseeing} member(s) that never saw those rows, which also calibrate the model."));
        Ok((amount, Some(check)))
    }

    /// The finished members, the `current` one, and those of an earlier model that are still to begin.
    fn members(&self, current: Fitted) -> Vec<Fitted> {
        let waiting = self.course.earlier.iter().skip(self.finished.len() + 1);
        self.finished.iter().cloned().chain([current]).chain(waiting.cloned()).collect()
    }

    fn mixed(&self, members: Vec<Fitted>) -> Result<Fitted> {
        Fitted::mixture(self.course.notes.weights.iter().copied().zip(members))
    }
}

impl Run for EnsembleRun {
    fn description(&self) -> &Description {
        self.current.inference_run().description()
    }

    fn parameters(&self) -> &Parameters {
        self.current.parameters()
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        self.current.parameters_mut()
    }

    fn step(&mut self, data: &dyn BatchSource, step: Step) -> Result<Estimate> {
        let result = self.current.step_on(data);
        if matches!(result, Ok(_) | Err(Error::Numerical(_))) {
            self.advance(data, step.elapsed)?;
        }
        result.map(|progress| Estimate { fit: progress.fit, objective: progress.objective })
    }

    fn fitted(&self) -> Result<Fitted> {
        // A new member that is only half trained would blur the finished ones.
        let leaves_out = !self.is_over && !self.finished.is_empty() && !self.course.notes.is_warm;
        let mut members = if leaves_out { self.finished.clone() } else { self.members(self.current.try_fitted()?) };
        if !self.course.notes.held_out.is_empty() {
            // The first member speaks for the mixture's ranges and categories, so it is one that has seen every row.
            members.reverse();
        }
        let doubts = members.iter_mut().filter_map(|member| member.summary.convergence.take());
        let (convergence, mut fitted) = (doubts.min_by_key(|chains| chains.has_converged()), self.mixed(members)?);
        if let Some((amount, mut check)) = self.course.notes.findings.clone() {
            let count = fitted.members().len();
            check.iter_mut().for_each(|check| check.say(format!("It is a mixture of {count} fit(s).")));
            fitted = fitted.calibrated(amount)?;
            fitted.summary.check = check;
        }
        fitted.summary.convergence = convergence;
        Ok(fitted)
    }

    fn done(&self) -> Option<f64> {
        let own = if self.is_over { 1.0 } else { self.current.done().min(0.999) };
        Some((self.finished.len() as f64 + own) / self.course.count() as f64)
    }

    fn conclude(&mut self, data: &dyn BatchSource) -> Result<()> {
        if self.is_over { Ok(()) } else { self.current.conclude_on(data) }
    }

    fn memory(&self) -> Result<Memory> {
        let Memory { fitted, notes, matrices } = self.current.memory()?;
        if self.finished.iter().chain([&fitted]).any(|member| member.members().len() > 1) {
            return Err(Error::Setting(
                "members that are mixtures themselves have no checkpoint; fit them one by one".into(),
            ));
        }
        let notes = serde_json::json!({
            "ensemble": encoded(&self.course.notes)?, "current": self.finished.len(),
            "loop": encoded(&self.current.state)?, "summary": encoded(&fitted.summary)?, "member": notes,
        });
        Ok(Memory { fitted: self.mixed(self.members(fitted))?, notes, matrices })
    }

    fn inner(&self) -> Option<&dyn Run> {
        Some(self.current.inference_run())
    }

    fn objective(&self, data: &dyn BatchSource, draws: usize, seed: u64) -> Result<Objective> {
        self.current.objective_on(data, draws, seed)
    }
}
