//! The members that have been tried, and the mixture that is made of them.

use super::design::Design;
use super::members::Member;
use crate::linear::is_logit;

use crate::plan::Plan;
use crate::scores::Trial;
use crate::trials::Trials;
use crate::tuning::weighing::{LEAST_WEIGHT, MOST_SURE_WEIGHT, PRICE_OF_LARGE_TABLE, PRICE_OF_STEPS};
use crate::weighing::{Panel, Share, sharpening};
use dkp_core::{Model, Result, SortByNumber};

/// A member that has been tried.
pub(super) struct Entrant {
    member: Box<dyn Member>,
    pub name: String,
    pub trial: Trial,
    /// Whether it may be the plan's own model.
    pub can_lead: bool,
    /// Its layers, counting the output.
    pub depth: usize,
    /// What it must add to a row's log density, for the time that it takes and for the steps that it makes in a mean.
    price_of_time: f64,
    price_of_steps: f64,
    /// Whether it is as sure far from the rows as among them.
    is_ever_sure: bool,
    /// That at which it does best by itself.
    sharpness: f64,
}

impl Entrant {
    /// That of a member that would be fitted to this many rows.
    pub fn new(member: Box<dyn Member>, trial: Trial, rows: usize) -> Self {
        let model = trial.rehearsals.last().and_then(|last| last.model.as_ref());
        let is_costly = model.and_then(Model::conditioning).is_some_and(|conditioning| rows > conditioning.most_rows);
        let has_steps = member.has_steps() && !model.is_some_and(|it| is_logit(it.likelihood()));
        let price_of_steps =
            if has_steps { PRICE_OF_LARGE_TABLE.max(PRICE_OF_STEPS / trial.scores.len() as f64) } else { f64::MIN };
        Self {
            depth: model.map_or(1, Model::depth),
            price_of_time: if is_costly { PRICE_OF_LARGE_TABLE } else { f64::MIN },
            price_of_steps,
            is_ever_sure: model.and_then(Model::conditioning).is_none(),
            sharpness: sharpening(&[(1.0, &trial, 1.0)]),
            name: member.name(),
            can_lead: member.can_lead(),
            member,
            trial,
        }
    }
}

/// Some entrants, each with its weight and its sharpness. The first can lead, and is the heaviest that can.
pub(super) struct Team<'a>(pub Vec<(f64, &'a Entrant, f64)>);

impl<'a> Team<'a> {
    /// The best mixture of the entrants that earn their place, or `None` if none can lead. Unless `spares_time`, a costly member earns it
    /// as any other does.
    pub fn of(mut entrants: Vec<&'a Entrant>, spares_time: bool) -> Option<Self> {
        entrants.iter().find(|entrant| entrant.can_lead)?;
        let weights = loop {
            let panel = Panel::new(&Vec::from_iter(entrants.iter().map(|entrant| (&entrant.trial, entrant.sharpness))));
            let weights = panel.weights();
            let leaders = entrants.iter().filter(|entrant| entrant.can_lead).count();
            let is_idle = |&place: &usize| {
                let mut without = weights.clone();
                without[place] = 0.0;
                let gain = || panel.score(weights.view()) - panel.score((&without / without.sum()).view());
                let Entrant { price_of_time, price_of_steps, .. } = *entrants[place];
                let is_dear = || gain() < price_of_steps || spares_time && gain() < price_of_time;
                (leaders > 1 || !entrants[place].can_lead) && (panel.earned(weights[place]) < LEAST_WEIGHT || is_dear())
            };
            match (0..entrants.len()).filter(is_idle).min_by(|&a, &b| weights[a].total_cmp(&weights[b])) {
                Some(place) => drop(entrants.remove(place)),
                None => break weights,
            }
        };
        let mut team = Self(
            weights.into_iter().zip(entrants).map(|(weight, entrant)| (weight, entrant, entrant.sharpness)).collect(),
        );
        team.leave_room_for_doubt();
        // An average of members that are each calibrated is less sure than it could be.
        let is_own = team.0.iter().all(|(_, entrant, _)| !entrant.member.is_shared());
        let factor = if team.0.len() > 1 && is_own { sharpening(&team.trials()) } else { 1.0 };
        team.0.iter_mut().for_each(|(_, _, sharpness)| *sharpness *= factor);
        team.0.sort_by_number(|(weight, ..)| -weight);
        let leader = team.0.iter().position(|(_, entrant, _)| entrant.can_lead)?;
        team.0[..=leader].rotate_right(1);
        Some(team)
    }

    /// Limits the weight of the members that know no doubt, which held-out rows cannot do, since they lie among the others.
    fn leave_room_for_doubt(&mut self) {
        let sure: f64 = self.0.iter().filter(|(_, entrant, _)| entrant.is_ever_sure).map(|(weight, ..)| weight).sum();
        for (weight, entrant, _) in self.0.iter_mut().filter(|_| sure > MOST_SURE_WEIGHT) {
            *weight *=
                if entrant.is_ever_sure { MOST_SURE_WEIGHT / sure } else { (1.0 - MOST_SURE_WEIGHT) / (1.0 - sure) };
        }
    }

    /// The trial of each member, with its weight and its sharpness.
    fn trials(&self) -> Vec<Share<'a>> {
        self.0.iter().map(|&(weight, entrant, sharpness)| (weight, &entrant.trial, sharpness)).collect()
    }

    /// The trial of their mixture.
    pub fn trial(&self, trials: &Trials<'_>) -> Result<Trial> {
        let shares = self.trials();
        let mut mixed = trials.mixed(shares[0], &shares[1..])?;
        self.0[1..].iter().for_each(|(_, entrant, _)| mixed.note_companion(&entrant.name, &entrant.trial));
        Ok(mixed)
    }

    /// The name, the weight and the depth of each.
    pub fn members(&self) -> Vec<(String, f64, usize)> {
        self.0.iter().map(|&(weight, entrant, _)| (entrant.name.clone(), weight, entrant.depth)).collect()
    }

    /// The plan that fits them all.
    pub fn plan(&self, design: &Design, trials: &Trials<'_>) -> Result<Plan> {
        let own_plan = |&(_, Entrant { member, trial, .. }, sharpness): &(f64, &Entrant, f64)| -> Result<Plan> {
            let mut plan = member.plan(design, trial, trials)?;
            plan.procedure.sharpness = sharpness;
            Ok(plan)
        };
        let mix_in =
            |plan: Plan, other: &(f64, &Entrant, f64)| Ok(plan.mixed_with(&other.1.name, other.0, own_plan(other)?));
        self.0[1..].iter().try_fold(own_plan(&self.0[0])?, mix_in)
    }
}
