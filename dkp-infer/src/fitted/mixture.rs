//! The fitted model itself, and how several are mixed.

use super::summary::Summary;
use crate::description::described::{Description, checked_draws};
use crate::posterior::built_in::{Conditioned, Draws, Learned};
use crate::posterior::contract::Posterior;
use crate::predict::member::Member;
use crate::predict::predictor::Predictors;
use dkp_core::engine::Signature;
use dkp_core::{Device, Error, Model, Parameters, Result, Schema, TargetKind, limits};
use dkp_tensor::Options;

/// A trained model. It takes and gives values in the user's units, and can be shared between threads.
///
/// It may be a [mixture](Self::mixture) of several. Its [`model`](Self::model) and its [`parameters`](Self::parameters) are then
/// those of the member with the most weight that is no [companion](Self::into_companion), as are its training ranges and its novelty, and [`members`](Self::members) has them all.
///
/// The work at the inducing points is done on the first prediction and kept. A row's prediction depends on neither the
/// other rows nor the thread count.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// At least one, from the heaviest, but with the companions last. Their weights add up to one.
    pub(crate) parts: Vec<Part>,
    /// The models of single targets that are mixed into those targets' distributions.
    pub(crate) specialists: Vec<Specialist>,
    pub(crate) summary: Summary,
}

/// A model of one of several targets.
#[derive(Clone, Debug)]
pub(crate) struct Specialist {
    /// The target's place.
    pub target: usize,
    /// Its share of that target's probability.
    pub share: f64,
    pub fitted: Fitted,
}

#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub weight: f64,
    pub member: Member,
    pub predictors: Predictors,
}

impl Part {
    pub fn is_companion(&self) -> bool {
        self.member.description.companion.is_some()
    }
}

impl Fitted {
    /// The model that is described, with what an inference has learned of it. If that has draws, a prediction takes each once.
    pub fn new(mut description: Description, posterior: impl Posterior + 'static) -> Result<Self> {
        description.draws = posterior.parameters().raw_draws().next().map_or(description.draws, |(_, all)| all.nrows());
        Ok(Self::of(Member::new(description, Box::new(posterior))?))
    }

    /// [`new`](Self::new), with the built-in posterior that suits these parameters and the model's read-out.
    pub fn with_parameters(description: Description, parameters: Parameters) -> Result<Self> {
        match description.kept.clone() {
            Some(rows) => Self::new(description, Conditioned::new(parameters, rows)),
            None if parameters.raw_draws().next().is_some() => {
                Self::new(description, Draws { medians: Learned { parameters } })
            }
            None => Self::new(description, Learned { parameters }),
        }
    }

    pub(crate) fn of(member: Member) -> Self {
        Self {
            parts: vec![Part { weight: 1.0, member, predictors: Predictors::default() }],
            specialists: Vec::new(),
            summary: Summary::default(),
        }
    }

    /// p(y | x) = Σᵢ wᵢ pᵢ(y | x), for models with the same columns. The weights are scaled to add up to one.
    ///
    /// The models may differ in all else, their likelihoods included, but a count's probability cannot be mixed with a density.
    ///
    /// ```
    /// use dkp_models::prelude::*;
    ///
    /// let data = Dataset::from_slices(&[0.0, 1.0, 2.0, 3.0], &[0.0, 1.0, 0.5, 0.0])?;
    /// let fit = |family| Vi::new().steps(50).fit(&Preset::new(family).build()?, &data);
    /// let both = Fitted::mixture([(0.7, fit(Family::Gp)?), (0.3, fit(Family::Dwp)?)])?;
    /// assert_eq!(both.sampler().draws(10).functions(data.x())?.dim(), (10, 4, 1));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn mixture(models: impl IntoIterator<Item = (f64, Self)>) -> Result<Self> {
        let (mut parts, mut summary) = (Vec::new(), Summary { is_default: true, ..Summary::default() });
        for (weight, fitted) in models {
            if !(0.0..f64::INFINITY).contains(&weight) {
                return Err(Error::Setting(format!("a model's weight is a finite number from 0 up, not {weight}")));
            }
            if !fitted.specialists.is_empty() {
                return Err(Error::Model(
                    "a model whose targets have members of their own mixes with no other; mix their predictions".into(),
                ));
            }
            summary.is_default &= fitted.summary.is_default;
            summary.is_unfinished |= fitted.summary.is_unfinished;
            summary.steps = summary.steps.saturating_add(fitted.summary.steps);
            parts.extend(fitted.parts.into_iter().map(|part| Part { weight: weight * part.weight, ..part }));
        }
        parts.sort_by(|a, b| a.is_companion().cmp(&b.is_companion()).then(b.weight.total_cmp(&a.weight)));
        let heaviest = parts.iter().map(|part| part.weight).fold(0.0, f64::max);
        let total: f64 = parts.iter().map(|part| part.weight / heaviest).sum();
        parts.iter_mut().for_each(|part| part.weight = part.weight / heaviest / total);
        parts.retain(|part| part.weight > 0.0);
        Self { parts, specialists: Vec::new(), summary }.checked()
    }

    /// The model in which this `share` of the probability of one of its targets is that of `fitted`, a model of that target alone.
    pub fn with_specialist(mut self, share: f64, fitted: Self) -> Result<Self> {
        let (own, other) = (self.description(), fitted.description());
        let target = own.schema.targets().iter().position(|name| other.schema.targets() == [name.clone()]);
        let is_count = |description: &Description| description.encoding.kind == TargetKind::Count;
        let suits = |&target: &usize| {
            own.schema.targets().len() > 1
                && own.schema.clone().with_only_target(target).reads_as(&other.schema)
                && is_count(own) == is_count(other)
                && self.specialists.iter().all(|earlier| earlier.target != target)
        };
        let Some(target) = target.filter(suits).filter(|_| share > 0.0 && share < 1.0) else {
            return Err(Error::Model(
                "each of several targets takes one model of its own, with the same inputs and kind of target, and a share above 0 and below 1".into(),
            ));
        };
        self.specialists.push(Specialist { target, share, fitted });
        Ok(self)
    }

    /// Each model of a single target that is [mixed in](Self::with_specialist), with its share of that target.
    pub fn specialists(&self) -> impl Iterator<Item = (f64, &Self)> {
        self.specialists.iter().map(|specialist| (specialist.share, &specialist.fitted))
    }

    /// The latent functions that a specialist has a say in, each by its own place and by this model's.
    pub(super) fn functions_of(
        &self,
        Specialist { target, fitted, .. }: &Specialist,
    ) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (own, other, targets, target) =
            (self.description(), fitted.description(), self.schema().targets().len(), *target);
        // The first is the signal under any likelihood.
        let count = if own.encoding.kind == other.encoding.kind {
            other.latent_width().min(own.latent_width() / targets)
        } else {
            1
        };
        (0..count).map(move |function| (function, function * targets + target))
    }

    /// Refuses members that have no mixture.
    pub(super) fn checked(self) -> Result<Self> {
        if !(1..=limits::MEMBERS).contains(&self.parts.len()) {
            let (count, most) = (self.parts.len(), limits::MEMBERS);
            return Err(Error::Setting(format!(
                "a mixture has 1 to {most} members with a weight above zero, not {count}"
            )));
        }
        let first = &self.leader().description;
        for Description { schema, encoding, .. } in self.parts.iter().map(|part| &part.member.description) {
            if !first.schema.reads_as(schema) {
                return Err(Error::Model(
                    "a mixture's members must have the same columns; fit them to one table".into(),
                ));
            }
            let is_count = |kind| kind == TargetKind::Count;
            if is_count(encoding.kind) != is_count(first.encoding.kind) {
                return Err(Error::Model(
                    "a model of counts mixes only with others of counts; change a likelihood".into(),
                ));
            }
        }
        Ok(self)
    }

    /// Refuses members whose latent functions differ in number or in meaning, such as a target and its logarithm.
    pub(super) fn require_common_latent(&self) -> Result<()> {
        let meaning = |Part { member: Member { description, .. }, .. }: &Part| {
            let kind = description.encoding.kind;

            (description.latent_width(), kind, kind == TargetKind::Real || description.reports_signal())
        };
        if self.parts.iter().all(|part| meaning(part) == meaning(&self.parts[0])) {
            return Ok(());
        }
        Err(Error::Model(
            "the members' latent functions differ in number or in meaning; ask each member, or predict the target"
                .into(),
        ))
    }

    /// Each member with its weight, from the heaviest, but with the companions last. A model that is no mixture is its own only member.
    pub fn members(&self) -> impl ExactSizeIterator<Item = (f64, Self)> {
        self.parts.iter().map(|part| (part.weight, Self::of(part.member.clone())))
    }

    pub(crate) fn leader(&self) -> &Member {
        &self.parts[0].member
    }

    /// The model on its data.
    pub fn description(&self) -> &Description {
        &self.leader().description
    }

    /// What its inference left.
    pub fn posterior(&self) -> &dyn Posterior {
        &*self.leader().posterior
    }

    /// The model's structure.
    pub fn model(&self) -> &Model {
        &self.description().model
    }

    /// The names of the columns and classes.
    pub fn schema(&self) -> &Schema {
        &self.description().schema
    }

    /// The sizes of the training data.
    pub fn signature(&self) -> &Signature {
        &self.description().signature
    }

    /// How the fit went.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The same, to add to.
    pub fn summary_mut(&mut self) -> &mut Summary {
        &mut self.summary
    }

    /// The parameters.
    pub fn parameters(&self) -> &Parameters {
        self.leader().parameters()
    }

    /// The parameters, to change.
    pub fn parameters_mut(&mut self) -> &mut Parameters {
        self.parts[0].predictors = Predictors::default();
        self.parts[0].member.posterior.parameters_mut()
    }

    /// Sets the number of draws in a prediction, which a mixture shares among its members. The default is 100.
    pub fn with_draws(self, draws: usize) -> Result<Self> {
        let each = checked_draws(draws)?.div_ceil(self.parts.len());
        Ok(self.changed(|member| member.description.draws = each))
    }

    /// Sets the number of threads that predict; zero means one for each core.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        self.changed(|member| member.options = member.options.clone().threads(threads))
    }

    /// Sets the hardware that predicts, or says why it cannot be used. Every device gives the same predictions, up to
    /// rounding. A loaded model is on the CPU.
    pub fn with_device(self, device: Device) -> Result<Self> {
        device.open()?;
        Ok(self.changed(|member| member.options = member.options.clone().device(device)))
    }

    pub(crate) fn with_options(self, options: &Options) -> Self {
        self.changed(|member| member.options = options.clone())
    }

    /// The model with this [calibration](Model::CALIBRATION): a temperature for classes, and otherwise noise in its functions.
    pub fn calibrated(mut self, amount: f64) -> Result<Self> {
        let specialists = std::mem::take(&mut self.specialists);
        let mut calibrated =
            self.changed(|member| member.description.signature = member.description.signature.clone().calibrated());
        for Part { member: Member { description, posterior, .. }, .. } in &mut calibrated.parts {
            let (mut parameters, own) =
                (description.model.trace(&description.signature)?.zeroed_parameters(), posterior.parameters_mut());
            parameters.copy_from(own, str::to_owned);
            parameters.fill(Model::CALIBRATION, amount)?;
            *own = parameters;
        }
        specialists
            .into_iter()
            .try_fold(calibrated, |all, own| all.with_specialist(own.share, own.fitted.calibrated(amount)?))
    }

    /// The model whose predictions are [sharpened](crate::Prediction::sharpened) by this power, in place of any earlier one. Its
    /// latent functions stay as they are.
    pub fn sharpened(self, power: f64) -> Result<Self> {
        if !(power > 0.0 && power.is_finite()) {
            return Err(Error::Setting(format!("`sharpness` must be positive and finite, not {power}")));
        }
        Ok(self.changed(|member| member.description.sharpness = (power != 1.0).then_some(power)))
    }

    /// The model as a companion with this name: a member that adds to a mixture's predictions, but never speaks for it, however heavy it is.
    /// Its latent functions are reported as those of a read-out on rows are.
    #[must_use]
    pub fn into_companion(self, name: &str) -> Self {
        self.changed(|member| member.description.companion = Some(name.to_owned()))
    }

    /// The mixture of the members that are no companions, with their share of the weight; and each companion with its own, followed by
    /// the members of the [specialists](Self::specialists).
    pub fn apart(&self) -> ((f64, Self), Vec<(f64, Self)>) {
        let count = self.parts.iter().take_while(|part| !part.is_companion()).count().max(1);
        let share: f64 = self.parts[..count].iter().map(|part| part.weight).sum();
        let parts =
            self.parts[..count].iter().map(|part| Part { weight: part.weight / share, ..part.clone() }).collect();
        let of_targets =
            self.specialists().flat_map(|(share, all)| all.members().map(move |(weight, own)| (share * weight, own)));
        let own = Self { parts, specialists: Vec::new(), summary: self.summary.clone() };
        ((share, own), self.members().skip(count).chain(of_targets).collect())
    }

    fn changed(mut self, change: impl Fn(&mut Member)) -> Self {
        let of_targets = self.specialists.iter_mut().flat_map(|specialist| &mut specialist.fitted.parts);
        for part in self.parts.iter_mut().chain(of_targets) {
            change(&mut part.member);
            part.predictors = Predictors::default();
        }
        self
    }
}
