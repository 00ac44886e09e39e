//! The program of a member's joint draws, and the loop that takes it through the draws and the groups of rows.

use super::member::Member;
use super::predictor::Predictors;
use super::row_data::RowData;
use super::sequence::{GROUP_ROWS, Group, in_sequence};
use crate::description::described::{Description, checked_draws};
use crate::nearby::corrector::{Corrector, Query};
use crate::session::adjustment::Adjustment;
use crate::session::chunks::Rows;
use crate::session::recorder::{Recorder, Request, Session};
use crate::session::sequel_input::SequelInput;
use dkp_core::engine::Mode;
use dkp_core::{Error, Result, Shape, Var, limits};
use dkp_tensor::NoiseKey;
use ndarray::{Array2, Array3, ArrayView2, Axis, s};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use std::sync::Arc;

/// The most numbers that one call returns.
const MAX_ENTRIES: usize = 1 << 28;

/// One member's share of a sampler's draws.
pub(crate) struct Joint<'a> {
    pub member: &'a Member,
    pub predictors: &'a Predictors,
    /// The member's, with the number of draws and the seed that are wanted here.
    pub description: Description,
    pub from_prior: bool,
    /// If point estimates are drawn from their priors, the paths of those that are not.
    pub held: Option<Vec<String>>,
}

/// What a program is to give.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    /// Draws of the functions, or of something that follows from them.
    Functions,
    Grams,
    Moments,
}

/// A program that makes some joint draws of one group of rows in each run.
pub(super) struct JointProgram<'a> {
    joint: &'a Joint<'a>,
    session: Session,
    /// Preprocessed.
    x: Array2<f64>,
    adjustment: Option<Adjustment>,
    corrector: Option<Arc<Corrector>>,
    groups: Vec<Group>,
    outputs: Vec<Var>,
    pub shapes: Vec<Shape>,
    /// The variance that the read-out has left in functions that should be draws.
    undrawn: Option<Var>,
    /// If there are several groups, how far the functions lie from their means.
    deviations: Option<Var>,
    /// The draws in a run.
    draws: usize,
}

impl Description {
    /// The most rows whose functions can be drawn together.
    pub(crate) fn most_joint_rows(&self) -> usize {
        if self.kept.is_some() { limits::GROUPED_ROWS } else { limits::JOINT_ROWS }
    }
}

impl<'a> Joint<'a> {
    /// Whether the model predicts at the centre of its posterior, which no number of draws changes.
    fn is_at_centre(&self) -> bool {
        self.member.description.is_at_centre() && !self.from_prior
    }

    /// The program for the outputs that `choose` picks at the rows `x`, with any side data and offsets that are `given`.
    pub(super) fn program(
        &'a self,
        x: ArrayView2<'_, f64>,
        wanted: Wanted,
        given: Option<RowData<'_>>,
        choose: impl FnOnce(&Recorder) -> Vec<Var>,
    ) -> Result<JointProgram<'a>> {
        let (description, member) = (&self.description, self.member);
        let prepared = self.prepare(x, wanted)?;
        given.map_or(Ok(()), |given| given.check(description, x.nrows(), true))?;
        // A prior has no training rows to be far from, and no Gram matrix between the rows depends on them.
        let is_conditioned = !self.from_prior && wanted != Wanted::Grams;
        let (adjustment, corrector) = match is_conditioned {
            true => {
                (self.predictors.adjustment(member, x, prepared.view())?, self.predictors.corrector(member)?.cloned())
            }
            false => (None, None),
        };
        let most_at_once = if corrector.is_some() { GROUP_ROWS } else { limits::JOINT_ROWS };
        let with_sequel = wanted == Wanted::Functions && x.nrows() > most_at_once;
        let groups =
            if with_sequel { in_sequence(member.centred(), prepared.view())? } else { vec![Group::whole(x.nrows())] };

        let tokens = Some(description.lengths(prepared.view()).iter().sum()).filter(|&tokens| tokens > 0);
        let rows = if with_sequel { Rows::streamed(1, GROUP_ROWS) } else { Rows::together(x.nrows()) };
        // One run for all draws lets them share the factorisation at the kept rows.
        let draws = if self.is_at_centre() && wanted != Wanted::Moments { description.draws } else { 1 };
        let outline = corrector.as_ref().map(|corrector| &**corrector.outline());
        let request = Request {
            draws,
            from_prior: self.from_prior,
            drawing_all_but: self.held.as_deref(),
            block_rows: if is_conditioned { description.kept_count() } else { 1 },
            outline,
            with_sequel,
            with_side: given.is_some_and(|given| given.side.is_some()),
            with_offsets: given.is_some(),
            with_adjustment: adjustment.is_some(),
            is_at_centre: self.is_at_centre(),
            ..Request::new(
                if wanted == Wanted::Moments { Mode::Covariance } else { Mode::Joint },
                rows.with_tokens(tokens),
            )
        };
        let recorder = Recorder::new(description, request);
        let undrawn = (wanted == Wanted::Functions).then(|| recorder.latent.variance().sum());
        let (outputs, deviations) = (choose(&recorder), recorder.cx.deviations());
        if with_sequel && deviations.is_none() {
            return Err(Error::Model(format!(
                "output.readout: it draws at most {most_at_once} rows, since it does not use `Latent::with_covariance`"
            )));
        }
        let shapes = Vec::from_iter(outputs.iter().map(|output| output.shape()));
        let plan = recorder.finish(&Vec::from_iter(outputs.iter().copied().chain(undrawn).chain(deviations)))?;
        let copies = if wanted == Wanted::Grams { description.draws } else { 1 };
        check_entries(shapes.iter().map(|shape| shape.size() * copies).sum())?;

        let mut session = plan.open(&member.options, member.parameters())?;
        if is_conditioned { session.condition(description, outline) } else { session.set_block(description, &[0]) }?;
        session.batch.sequel.map_or(Ok(()), |inputs| inputs.begin(&mut session.runner))?;
        let x = prepared;
        Ok(JointProgram {
            joint: self,
            session,
            x,
            adjustment,
            corrector,
            groups,
            outputs,
            shapes,
            undrawn,
            deviations,
            draws,
        })
    }

    /// Checks the rows and the number of draws, and preprocesses the rows.
    fn prepare(&self, x: ArrayView2<'_, f64>, wanted: Wanted) -> Result<Array2<f64>> {
        let (description, rows) = (&self.description, x.nrows());
        let (draws, width) = (checked_draws(description.draws)?, description.latent_width());
        let limit = if wanted == Wanted::Functions { description.most_joint_rows() } else { limits::JOINT_ROWS };
        if !(1..=limit).contains(&rows) {
            let reason = if limit == limits::JOINT_ROWS {
                format!(", since it needs a {rows}×{rows} matrix")
            } else {
                String::new()
            };
            return Err(Error::Data(format!("a joint draw takes 1 to {limit} rows, not {rows}{reason}")));
        }
        check_entries(match wanted {
            Wanted::Functions => draws * rows * width,
            Wanted::Moments => width * rows * (rows + 1),
            Wanted::Grams => 0,
        })?;
        description.prepare(x)
    }
}

pub(crate) fn check_entries(entries: usize) -> Result<()> {
    if entries <= MAX_ENTRIES {
        return Ok(());
    }
    Err(Error::Setting(format!(
        "the result would hold {entries} numbers, above the limit of {MAX_ENTRIES}; ask for fewer"
    )))
}

impl JointProgram<'_> {
    /// Whether its outputs differ from draw to draw.
    pub fn is_random(&self) -> bool {
        self.session.runner.program().is_random() || self.joint.description.signature.has_draws()
    }

    /// Gives `visit` the number of each of `count` draws, some of the rows, and the value of each output at those.
    pub fn for_each(
        mut self,
        count: usize,
        given: RowData<'_>,
        mut visit: impl FnMut(usize, &[usize], Vec<Array2<f64>>),
    ) -> Result<()> {
        let Joint { member, description, .. } = self.joint;
        let (groups, rows) = (std::mem::take(&mut self.groups), self.session.batch.rows.per_chunk);
        let corrector = self.corrector.take();
        let mut solve = corrector.as_ref().map(|corrector| corrector.joint_solve(rows)).transpose()?;
        let mut earlier =
            self.session.batch.sequel.map(|inputs| Earlier::new(inputs, description, self.draws, self.x.nrows()));

        for first in (0..count).step_by(self.draws) {
            let (draws, key) = (self.draws.min(count - first), NoiseKey::new(description.seed, first as u64));
            if description.signature.has_draws() {
                self.session.trace.feed_draws(
                    member.parameters(),
                    &mut self.session.runner,
                    first,
                    description.draws,
                )?;
            }
            for group in &groups {
                if first == 0 || groups.len() > 1 {
                    let (x, adjustment) = self.set_group(group, given)?;
                    if let Some((corrector, solve)) = corrector.as_ref().zip(solve.as_mut()) {
                        let query = Query::new(x.view(), adjustment.as_ref().map(|table| table.view()));
                        self.set_corrections(corrector.together(solve, query)?)?;
                    }
                }
                match &mut earlier {
                    Some(earlier) => {
                        earlier.set(&mut self.session, group)?;
                        self.session.runner.run_chunks(key, 1)?;
                    }
                    None => self.session.runner.run(key)?,
                }
                for draw in 0..draws {
                    if let Some((earlier, deviations)) = earlier.as_mut().zip(self.deviations) {
                        earlier.note(group, draw, self.session.runner.array(deviations, draw, 0)?);
                    }
                    visit(first + draw, group.new_rows(), self.read(group, draw)?);
                }
            }
        }
        Ok(())
    }

    /// Gives the group's inputs, and the table of its adjustment.
    fn set_group(&mut self, group: &Group, given: RowData<'_>) -> Result<(Array2<f64>, Option<Array2<f64>>)> {
        // Any further places repeat a row, since the matrix of all must be a covariance too.
        let rows = Vec::from_iter(group.rows.iter().copied().cycle().take(self.session.batch.rows.per_chunk));
        let (x, side) = (self.x.select(Axis(0), &rows), given.side.map(|all| all.select(Axis(0), &rows)));
        self.session.set_rows(x.view(), side.as_ref().map(|side| side.view()))?;
        if let Some(offsets) = given.offsets {
            let centred = offsets.select(Axis(0), &rows).mapv(|it| self.joint.description.encoding.centred(it));
            self.session.set_offsets(0, centred.view())?;
        }
        let adjustment = self.adjustment.as_ref().map(|all| all.select(&rows).table());
        self.session.set_adjustment(0, adjustment.as_ref().map(|table| table.view()))?;
        Ok((x, adjustment))
    }

    fn set_corrections(&mut self, [table, correlations]: [Array2<f64>; 2]) -> Result<()> {
        self.session.set_corrections(0, Some(table.view()))?;
        let input = self.session.batch.corrected.and_then(|input| input.corrections.correlations);
        input.map_or(Ok(()), |input| self.session.set_padded(input, 0, correlations.view()))
    }

    /// The outputs at the rows that the group has drawn.
    fn read(&self, group: &Group, draw: usize) -> Result<Vec<Array2<f64>>> {
        let runner = &self.session.runner;
        if let Some(variance) = self.undrawn
            && runner.array(variance, draw, 0)?[[0, 0]] > 0.0
        {
            return Err(Error::Model(
                "output.readout: it gives each row's variance and no joint draw; build its result with \
                 `Conditional::latent`, `rescaled` and `beside`, or in `Mode::Joint` give a draw with no variance"
                    .into(),
            ));
        }
        let read = |&output: &Var| {
            let mut values = runner.array(output, draw, 0)?;
            if self.deviations.is_some() {
                values = values.slice_move(s![group.given..group.rows.len(), ..]);
            }
            if values.iter().any(|x| !x.is_finite()) {
                return Err(Error::Numerical("a draw is not finite; check the inputs for extreme values".into()));
            }
            Ok(values)
        };
        self.outputs.iter().map(read).collect()
    }
}

/// What the groups so far have drawn, in the draws of one run.
struct Earlier {
    inputs: SequelInput,
    /// Indexed by draw, row and function.
    deviations: Array3<f64>,
    generator: Xoshiro256PlusPlus,
}

impl Earlier {
    fn new(inputs: SequelInput, description: &Description, draws: usize, rows: usize) -> Self {
        let generator = Xoshiro256PlusPlus::seed_from_u64(description.seed.rotate_left(32) ^ rows as u64);
        Self { inputs, deviations: Array3::zeros((draws, rows, description.latent_width())), generator }
    }

    fn set(&mut self, session: &mut Session, group: &Group) -> Result<()> {
        let (draws, _, width) = self.deviations.dim();
        let shape = (draws * GROUP_ROWS, 2 * width);
        let mut noise = Array2::<f64>::from_shape_simple_fn(shape, || self.generator.sample(StandardNormal));
        for (draw, mut own) in noise.axis_chunks_iter_mut(Axis(0), GROUP_ROWS).enumerate() {
            for (place, &row) in group.rows[..group.given].iter().enumerate() {
                own.slice_mut(s![place, ..width]).assign(&self.deviations.slice(s![draw, row, ..]));
            }
        }
        self.inputs.set(group.given, noise.view(), &mut session.runner)
    }

    fn note(&mut self, group: &Group, draw: usize, deviations: Array2<f64>) {
        for (own, &row) in deviations.rows().into_iter().zip(&group.rows).skip(group.given) {
            self.deviations.slice_mut(s![draw, row, ..own.len()]).assign(&own);
        }
    }
}
