//! The means of growing a case: adding a line, and choosing shapes and operands at random.

use super::case::{Case, Form, Line, Record, Value, uniform};
use dkp_tensor::{Axes, NoiseKey, Recording, Shape, Var};
use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const MAX_ENTRIES: usize = 500_000;
/// A result with a larger entry is scaled down before anything uses it.
const MAX_MAGNITUDE: f64 = 4.0;

/// The sizes of a case. Its matrices take their sides from a few, so that they often fit each other.
pub struct Sizes {
    pub sides: Vec<usize>,
    pub draws: usize,
    pub chunks: usize,
    /// How many families of ops are applied before the objective.
    pub moves: usize,
}

pub struct Generator {
    pub case: Case,
    pub random: Xoshiro256PlusPlus,
    /// The values that later lines may take as operands, oldest first.
    pub pool: Vec<Value>,
    /// The ways in which new noise and inputs may vary.
    pub allowed_axes: Vec<Axes>,
    sides: Vec<usize>,
    /// Each line is recorded as it is added, to learn the shapes and axes of its results.
    recording: Recording,
    vars: Vec<Var>,
}

impl Generator {
    pub fn new(seed: u64, sizes: impl FnOnce(&mut Xoshiro256PlusPlus) -> Sizes) -> (Self, usize) {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let Sizes { sides, draws, chunks, moves } = sizes(&mut random);
        let mut case = Case::default();
        (case.seed, case.draws, case.chunks) = (seed, draws, chunks);
        let allowed_axes = vec![Axes::NONE, Axes::DRAW, Axes::CHUNK, Axes::DRAW | Axes::CHUNK];
        let recording = Recording::new().repeated(draws, chunks);
        (Self { case, random, pool: Vec::new(), allowed_axes, sides, recording, vars: Vec::new() }, moves)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.random.random_range(0..end)
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Adds a line with any number of results.
    pub fn push(&mut self, text: &str, operands: &[Value], record: Record) -> Vec<Value> {
        let mut line = Line { text: text.into(), operands: operands.to_vec(), results: Vec::new(), record };
        for var in line.apply(&self.vars, Form::Unsimplified) {
            line.results.push(Value { index: self.vars.len(), shape: var.shape(), axes: var.axes() });
            self.vars.push(var);
        }
        let results = line.results.clone();
        self.case.lines.push(line);
        self.recording.check().unwrap();
        results
    }

    /// Adds a line with one result.
    pub fn op(&mut self, text: &str, operands: &[Value], record: impl Fn(&[Var]) -> Var + 'static) -> Value {
        self.push(text, operands, Box::new(move |operands| vec![record(operands)]))[0]
    }

    pub fn unary(&mut self, text: &str, operand: Value, function: fn(Var) -> Var) -> Value {
        self.op(text, &[operand], move |x| function(x[0]))
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.op("add", &[a, b], |x| x[0] + x[1])
    }

    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        self.op("mul", &[a, b], |x| x[0] * x[1])
    }

    pub fn scale(&mut self, value: Value, factor: f64) -> Value {
        self.op(&format!("mul by {factor}"), &[value], move |x| x[0] * factor)
    }

    pub fn shift(&mut self, value: Value, offset: f64) -> Value {
        self.op(&format!("add {offset}"), &[value], move |x| offset + x[0])
    }

    pub fn table(&mut self, entries: Array2<f64>) -> Value {
        if self.chance(0.5) {
            self.op("constant", &[], move |_| Var::constant(entries.view()))
        } else {
            self.op("from_fn", &[], move |_| Var::from_fn(entries.dim(), |row, col| entries[[row, col]]))
        }
    }

    pub fn random_table(&mut self, shape: Shape) -> Value {
        let entries = uniform(shape, &mut self.random);
        self.table(entries)
    }

    pub fn input(&mut self, shape: Shape, axes: Axes) -> Value {
        self.op("input", &[], move |_| Var::input(shape, axes))
    }

    pub fn state(&mut self, shape: Shape) -> Value {
        let name = self.new_name();
        self.op("state", &[], move |_| Var::state(&name, shape))
    }

    pub fn normal(&mut self, shape: Shape) -> Value {
        let (name, axes) = (self.new_name(), self.axes());
        self.op("normal", &[], move |_| Var::normal(&name, shape, axes))
    }

    pub fn new_name(&self) -> String {
        format!("v{}", self.vars.len())
    }

    pub fn axes(&mut self) -> Axes {
        self.one_of(&self.allowed_axes.clone())
    }

    /// A side that keeps a matrix whose other side is `other` within bounds.
    pub fn side(&mut self, other: usize) -> usize {
        let fitting: Vec<usize> = self.sides.iter().copied().filter(|side| side * other <= MAX_ENTRIES).collect();
        if fitting.is_empty() || self.chance(0.1) { 1 } else { self.one_of(&fitting) }
    }

    pub fn square_side(&mut self) -> usize {
        let fitting: Vec<usize> = self.sides.iter().copied().filter(|side| side * side <= MAX_ENTRIES).collect();
        self.one_of(&fitting)
    }

    pub fn shape(&mut self) -> Shape {
        let first = self.side(1);
        let second = self.side(first);
        if self.chance(0.7) { (first, second) } else { (second, first) }.into()
    }

    /// Any value, most often a recent one.
    pub fn any(&mut self) -> Value {
        if self.pool.is_empty() || self.chance(0.15) {
            let shape = self.shape();
            return self.fresh(shape);
        }
        let age = self.below(self.pool.len()).min(self.below(self.pool.len()));
        self.pool[self.pool.len() - 1 - age]
    }

    /// A value of this shape, most often one that is there already.
    pub fn of_shape(&mut self, shape: impl Into<Shape>) -> Value {
        let shape = shape.into();
        let is_transposed = |value: &Value| (value.shape.cols, value.shape.rows) == (shape.rows, shape.cols);
        let fitting: Vec<Value> =
            self.pool.iter().copied().filter(|value| value.shape == shape || is_transposed(value)).collect();
        if fitting.is_empty() || self.chance(0.25) {
            return self.fresh(shape);
        }
        let value = self.one_of(&fitting);
        let turn = value.shape != shape || (is_transposed(&value) && self.chance(0.3));
        if turn { self.unary("t", value, Var::t) } else { value }
    }

    /// A value that stretches to `shape`: a whole matrix, a column, a row or a scalar.
    pub fn stretchable_to(&mut self, Shape { rows, cols }: Shape) -> Value {
        let shape = self.one_of(&[(rows, cols), (rows, cols), (rows, 1), (1, cols), (1, 1)]);
        self.of_shape(shape)
    }

    /// Offers a result to later lines, scaled down if it has grown, so that no program loses its digits.
    pub fn keep(&mut self, mut value: Value) -> Value {
        let mut loaded = self.case.load_part(Form::Usual, &[value]);
        loaded.runner.run(NoiseKey::new(self.case.seed, 0)).unwrap();
        let mut largest = 0.0_f64;
        for (draw, chunk) in self.case.instances(value) {
            largest = loaded.get(value, draw, chunk).fold(largest, |largest, entry| largest.max(entry.abs()));
        }
        if largest > MAX_MAGNITUDE {
            value = self.scale(value, (-largest.log2().floor()).exp2());
        }
        self.pool.push(value);
        value
    }

    /// A value with no operands.
    fn fresh(&mut self, shape: Shape) -> Value {
        let value = match self.below(16) {
            0..=2 if self.allowed_axes.contains(&Axes::CHUNK) => self.input(shape, Axes::CHUNK),
            3..=5 => self.state(shape),
            6..=8 => self.normal(shape),
            9 => self.random_table(shape),
            // Recording treats zero and one specially.
            10 => match self.one_of(&[0.0, 1.0, -0.75]) {
                entry if shape == Shape::SCALAR => {
                    self.op(&format!("scalar {entry}"), &[], move |_| Var::scalar(entry))
                }
                entry => self.op(&format!("full of {entry}"), &[], move |_| Var::full(shape, entry)),
            },
            _ => self.input(shape, Axes::NONE),
        };
        self.pool.push(value);
        value
    }
}
