//! A program kept as data, so that it can be recorded in several ways, and printed.

use dkp_tensor::{Axes, Axis, NoiseKey, Options, Recording, Runner, Shape, Var};
use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use std::fmt;

/// A result of one of a case's lines.
#[derive(Clone, Copy, PartialEq)]
pub struct Value {
    pub index: usize,
    pub shape: Shape,
    pub axes: Axes,
}

/// Records an op on its operands.
pub type Record = Box<dyn Fn(&[Var]) -> Vec<Var>>;

/// One call of `Var`'s interface.
pub struct Line {
    /// The op's name, and after a space any arguments that are not operands.
    pub text: String,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    pub record: Record,
}

impl Line {
    pub fn op(&self) -> &str {
        self.text.split(' ').next().unwrap()
    }

    /// Whether the result is set from outside.
    pub fn is_leaf(&self) -> bool {
        matches!(self.op(), "input" | "state")
    }

    pub fn apply(&self, vars: &[Var], form: Form) -> Vec<Var> {
        let operands: Vec<Var> = self.operands.iter().map(|operand| vars[operand.index]).collect();
        let results = (self.record)(&operands);
        if form != Form::Unsimplified || self.is_leaf() {
            return results;
        }
        // An input that is never set is zero, but recording cannot know that.
        let hide = |result: Var| Var::input(result.shape(), Axes::NONE).select(0.0, result);
        results.into_iter().map(hide).collect()
    }
}

/// How a case is recorded.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Usual,
    /// No op can see how its operands were made, so nothing is simplified across lines and no zero is known.
    Unsimplified,
    ExactGradients,
}

/// What happens before one run, and how it runs.
pub struct Run {
    /// The leaves that are set. The others keep what they have.
    pub leaves: Vec<Value>,
    pub key: NoiseKey,
    /// The argument of `run_chunks`, or `None` for `run`.
    pub chunks: Option<usize>,
    /// A leaf that gets one entry that is not finite, with that entry's place and value.
    pub spoiled: Option<(Value, (usize, usize), f64)>,
}

#[derive(Default)]
pub struct Case {
    pub seed: u64,
    pub draws: usize,
    pub chunks: usize,
    pub streaming: bool,
    pub lines: Vec<Line>,
    pub outputs: Vec<Value>,
    /// Each state that is replaced, with its next value.
    pub replacements: Vec<(Value, Value)>,
    pub required_finite: Vec<Value>,
    pub runs: Vec<Run>,
}

/// A recorded case, ready to run.
pub struct Loaded {
    pub runner: Runner,
    vars: Vec<Var>,
}

impl Loaded {
    pub fn set(&mut self, leaf: Value, chunk: usize, values: &Array2<f64>) {
        self.runner.set(self.vars[leaf.index], chunk, values.view()).unwrap();
    }

    pub fn get(&self, value: Value, draw: usize, chunk: usize) -> Array2<f64> {
        self.runner.array(self.vars[value.index], draw, chunk).unwrap()
    }
}

impl Case {
    /// The results of every line with this op.
    pub fn results_of(&self, op: &str) -> Vec<Value> {
        self.lines.iter().filter(|line| line.op() == op).flat_map(|line| line.results.clone()).collect()
    }

    /// The line whose operands are the objective and some leaves, and whose results are their gradients.
    pub fn gradients(&self) -> Option<&Line> {
        self.lines.iter().find(|line| line.op() == "gradients")
    }

    pub fn leaves(&self) -> Vec<Value> {
        [self.results_of("input"), self.results_of("state")].concat()
    }

    /// Each draw and chunk for which `value` has a value of its own.
    pub fn instances(&self, value: Value) -> Vec<(usize, usize)> {
        let draws = if value.axes.contains(Axis::Draw) { self.draws } else { 1 };
        let chunks = if value.axes.contains(Axis::Chunk) { self.chunks } else { 1 };
        (0..draws).flat_map(|draw| (0..chunks).map(move |chunk| (draw, chunk))).collect()
    }

    /// Entries for a leaf, which differ with the chunk and with `round`.
    pub fn data(&self, leaf: Value, chunk: usize, round: usize) -> Array2<f64> {
        let parts = [leaf.index, chunk, round];
        let seed = parts.into_iter().fold(self.seed, |seed, part| seed.wrapping_mul(10_007).wrapping_add(part as u64));
        uniform(leaf.shape, &mut Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// The whole program.
    pub fn load(&self, options: &Options) -> Loaded {
        let (recording, vars) = self.record(Form::Usual);
        for required in &self.required_finite {
            vars[required.index].require_finite(&required.to_string());
        }
        for (state, next) in &self.replacements {
            vars[state.index].replace_with(vars[next.index]);
        }
        self.finish(recording, vars, &self.outputs, options)
    }

    /// Only what `outputs` need, on the reference executor, with every leaf as for the first run.
    pub fn load_part(&self, form: Form, outputs: &[Value]) -> Loaded {
        let (recording, vars) = self.record(form);
        let mut loaded = self.finish(recording, vars, outputs, &Options::new().reference());
        for leaf in self.leaves() {
            for (_, chunk) in self.instances(leaf) {
                loaded.set(leaf, chunk, &self.data(leaf, chunk, 0));
            }
        }
        loaded
    }

    fn record(&self, form: Form) -> (Recording, Vec<Var>) {
        let mut recording = Recording::new().repeated(self.draws, self.chunks).noise_by_entry(self.seed % 3 == 2);
        if form == Form::ExactGradients {
            recording = recording.exact_gradients();
        }
        let mut vars = Vec::new();
        for line in &self.lines {
            let results = dkp_tensor::labelled(&line.results[0].to_string(), || line.apply(&vars, form));
            vars.extend(results);
        }
        (recording, vars)
    }

    fn finish(&self, recording: Recording, vars: Vec<Var>, outputs: &[Value], options: &Options) -> Loaded {
        let outputs: Vec<Var> = outputs.iter().map(|output| vars[output.index]).collect();
        let program = if self.streaming { recording.finish_streaming(&outputs) } else { recording.finish(&outputs) };
        Loaded { runner: Runner::new(program.unwrap(), options).unwrap(), vars }
    }
}

impl Drop for Case {
    /// Whatever fails while a case is made or run, the case is shown.
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{self}");
        }
    }
}

/// Entries between −1 and 1 that single precision holds exactly.
pub fn uniform(shape: Shape, random: &mut Xoshiro256PlusPlus) -> Array2<f64> {
    Array2::from_shape_simple_fn((shape.rows, shape.cols), || f64::from(random.random_range(-1.0..1.0_f32)))
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.index)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, draws, chunks, streaming, .. } = self;
        writeln!(f, "DKP_SEEDS={seed} runs this program alone.")?;
        writeln!(f, "draws: {draws}, chunks: {chunks}, streaming: {streaming}")?;
        for line in &self.lines {
            let Value { shape, axes, .. } = line.results[0];
            let call = format!("{} = {} ({})", list(&line.results), line.text, list(&line.operands));
            let varies: Vec<Axis> = [Axis::Draw, Axis::Chunk].into_iter().filter(|&axis| axes.contains(axis)).collect();
            writeln!(f, "  {call:<60} {shape} {varies:?}")?;
        }
        writeln!(f, "outputs: {}", list(&self.outputs))?;
        writeln!(f, "required to be finite: {}", list(&self.required_finite))?;
        for (state, next) in &self.replacements {
            writeln!(f, "{state} is replaced with {next}")?;
        }
        for (round, run) in self.runs.iter().enumerate() {
            write!(f, "run {round}: {:?}, chunks {:?}, after setting {}", run.key, run.chunks, list(&run.leaves))?;
            match run.spoiled {
                Some((leaf, place, entry)) => writeln!(f, ", with {entry} at {place:?} of {leaf}")?,
                None => writeln!(f)?,
            }
        }
        Ok(())
    }
}

fn list(values: &[Value]) -> String {
    values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}
