//! The outline of a case: random ops, then an objective with its gradients and an update of the states, or else
//! outputs that stream; and the runs to make of it.

use super::case::{Case, Run, Value};
use super::generator::{Generator, Sizes};
use dkp_tensor::{Axes, Axis, NoiseKey, Var};
use rand::rngs::Xoshiro256PlusPlus;

/// Each adds a few lines around one op of its family.
type Family = fn(&mut Generator) -> Value;

pub const FAMILIES: [Family; 15] = [
    Generator::function,
    Generator::arithmetic,
    Generator::branch,
    Generator::noise,
    Generator::triangle,
    Generator::layout,
    Generator::reduction,
    Generator::product,
    Generator::kernel,
    Generator::factorisation,
    Generator::solve,
    Generator::sparse,
    Generator::indexing,
    Generator::attention,
    Generator::convolution,
];

/// The families that have the most ops, or that real programs are mostly made of.
const COMMON: [Family; 8] = [
    Generator::function,
    Generator::function,
    Generator::layout,
    Generator::arithmetic,
    Generator::arithmetic,
    Generator::triangle,
    Generator::reduction,
    Generator::product,
];

pub fn generate(seed: u64, sizes: fn(&mut Xoshiro256PlusPlus) -> Sizes) -> Case {
    let (mut generator, moves) = Generator::new(seed, sizes);
    let runs_in_parts = generator.chance(0.15);
    generator.case.streaming = runs_in_parts || generator.chance(0.15);

    // Seeds take the families in turn, so that even a few cases have them all.
    generator.apply(FAMILIES[seed as usize % FAMILIES.len()]);
    for _ in 1..moves {
        generator.apply_any_family();
    }
    let ends = generator.unused();
    generator.output_some(0.15);
    if runs_in_parts {
        generator.end_in_streamed_outputs(&ends);
    } else {
        generator.end_in_training_step(&ends);
    }
    generator.case
}

impl Generator {
    fn apply(&mut self, family: Family) -> Value {
        let result = family(self);
        self.keep(result)
    }

    fn apply_any_family(&mut self) -> Value {
        let family = if self.chance(0.5) { self.one_of(&FAMILIES) } else { self.one_of(&COMMON) };
        self.apply(family)
    }

    fn unused(&self) -> Vec<Value> {
        let is_used = |value: &Value| self.case.lines.iter().any(|line| line.operands.contains(value));
        self.pool.iter().copied().filter(|value| !is_used(value)).collect()
    }

    /// An output must be stored whole, so a program is planned in another way for each choice of them.
    fn output_some(&mut self, share: f64) {
        for value in self.pool.clone() {
            if self.chance(share) {
                self.case.outputs.push(value);
            }
        }
    }

    fn total(&mut self, value: Value, axis: Axis) -> Value {
        self.op(&format!("total over {axis:?}"), &[value], move |x| x[0].total(axis))
    }

    fn end_in_streamed_outputs(&mut self, ends: &[Value]) {
        for &end in ends {
            let over_draws = end.axes.contains(Axis::Chunk) && self.chance(0.5);
            let output = if over_draws { self.total(end, Axis::Draw) } else { end };
            self.case.outputs.push(output);
        }
        for round in 0..4 {
            let chunks = 1 + self.below(self.case.chunks);
            let mut run = self.new_run(round);
            run.chunks = Some(chunks);
            if round > 0 && self.chance(0.6) {
                // The work that sees no chunk may then be kept.
                run.key = self.case.runs[round - 1].key;
                run.leaves.retain(|leaf| leaf.axes == Axes::CHUNK);
            }
            self.case.runs.push(run);
        }
    }

    fn end_in_training_step(&mut self, ends: &[Value]) {
        let terms: Vec<Value> = ends.iter().map(|&end| self.term_of_objective(end)).collect();
        let objective = self.op("sum of terms", &terms, |x| x.iter().copied().sum());
        let mut leaves = self.case.leaves();
        leaves.retain(|_| self.chance(0.85));
        if leaves.is_empty() {
            leaves.push(self.input((1, 1).into(), Axes::NONE));
        }
        let operands = [&[objective], &leaves[..]].concat();
        let gradients = self.push("gradients", &operands, Box::new(|x| x[0].gradients(&x[1..])));
        self.case.outputs.push(objective);
        self.case.outputs.extend(&gradients);

        let has_states = !self.case.results_of("state").is_empty();
        let alarm = has_states.then(|| self.update_states(&leaves, &gradients));
        for round in 0..if has_states { 3 } else { 2 } {
            let mut run = self.new_run(round);
            if let Some(alarm) = alarm {
                // It is set for every run, so that one spoiled run is followed by a sound one.
                run.leaves.retain(|&leaf| leaf != alarm);
                run.leaves.push(alarm);
                if round == 1 && self.chance(0.4) {
                    let place = (self.below(alarm.shape.rows), self.below(alarm.shape.cols));
                    run.spoiled = Some((alarm, place, self.one_of(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY])));
                }
            }
            self.case.runs.push(run);
        }
    }

    /// A random weighting of all entries, draws and chunks. The totals come in either order, before or after it.
    fn term_of_objective(&mut self, mut value: Value) -> Value {
        let weights = self.random_table(value.shape);
        let weights = self.scale(weights, 1.0 / (value.shape.size() as f64).sqrt());
        let axes = self.one_of(&[[Axis::Draw, Axis::Chunk], [Axis::Chunk, Axis::Draw]]);
        let (before, after) = axes.split_at(self.below(3));
        for &axis in before {
            value = self.total(value, axis);
        }
        let weighted = self.mul(value, weights);
        value = self.unary("sum", weighted, Var::sum);
        for &axis in after {
            value = self.total(value, axis);
        }
        value
    }

    /// Replaces the states as an optimiser would, with random work on the gradients. Returns an input through which a
    /// run can be made not finite, and on which no output depends.
    fn update_states(&mut self, leaves: &[Value], gradients: &[Value]) -> Value {
        let states = self.case.results_of("state");
        // What follows a total cannot vary.
        self.allowed_axes = vec![Axes::NONE];
        self.pool.retain(|value| value.axes == Axes::NONE);
        for &state in &states {
            let Some(position) = leaves.iter().position(|&leaf| leaf == state) else { continue };
            let normalise = |x: Var| x / (x.square().mean() + 1.0).sqrt();
            let direction = self.unary("div by its size", gradients[position], normalise);
            self.pool.push(direction);
            let (kept, change) = (self.scale(state, 0.75), self.within(direction, 0.25));
            let next = self.add(kept, change);
            self.case.replacements.push((state, next));
        }
        let late = self.apply_any_family();
        self.case.outputs.push(late);

        // A state may follow another that is computed, that follows one itself, that stays, or that is followed twice.
        let mut followed = states;
        for _ in 0..self.below(4) {
            let leader = self.one_of(&followed);
            let follower = self.state(leader.shape);
            self.case.replacements.push((follower, leader));
            followed.push(follower);
        }

        let alarm = self.input(late.shape, Axes::NONE);
        let watched = self.add(late, alarm);
        if self.chance(0.6) {
            self.case.required_finite.push(watched);
        }
        if self.chance(0.6) || self.case.required_finite.is_empty() {
            let state = self.state(watched.shape);
            self.case.replacements.push((state, watched));
        }
        alarm
    }

    fn new_run(&mut self, round: usize) -> Run {
        let mut leaves = self.case.leaves();
        let states = self.case.results_of("state");
        leaves.retain(|leaf| round == 0 || self.chance(if states.contains(leaf) { 0.15 } else { 0.5 }));
        Run { leaves, key: NoiseKey::new(self.case.seed, round as u64), chunks: None, spoiled: None }
    }
}
