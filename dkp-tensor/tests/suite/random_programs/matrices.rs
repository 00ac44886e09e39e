//! Random uses of the ops that move, sum, multiply and factorise.

use super::case::Value;
use super::elementwise::Function;
use super::generator::Generator;
use dkp_tensor::{Shape, Sparse, Var, Window};
use rand::RngExt;

const TRIANGLES: [Function; 5] = [
    ("lower", Var::lower),
    ("upper", Var::upper),
    ("strictly_lower", Var::strictly_lower),
    ("strictly_upper", Var::strictly_upper),
    ("only_diagonal", Var::only_diagonal),
];

impl Generator {
    pub fn triangle(&mut self) -> Value {
        let side = self.square_side();
        match self.below(8) {
            0 => {
                let square = self.of_shape((side, side));
                self.unary("mirror_lower", square, Var::mirror_lower)
            }
            1 => {
                let any = self.any();
                self.unary("diagonal", any, Var::diagonal)
            }
            2 => {
                let shape = self.shape();
                let entries = self.stretchable_to((shape.rows.min(shape.cols), 1).into());
                self.op("on_diagonal", &[entries], move |x| x[0].on_diagonal(shape))
            }
            choice => {
                let operand = if choice < 5 { self.of_shape((side, side)) } else { self.any() };
                self.masked(operand)
            }
        }
    }

    pub fn layout(&mut self) -> Value {
        let any = self.any();
        let Shape { rows, cols } = any.shape;
        match self.below(6) {
            0 => self.unary("t", any, Var::t),
            1 => {
                let (rows, cols) = (self.part_of(rows), self.part_of(cols));
                self.op(&format!("block {rows:?} {cols:?}"), &[any], move |x| x[0].block(rows.clone(), cols.clone()))
            }
            2 => {
                let cols = self.part_of(cols);
                self.op(&format!("columns {cols:?}"), &[any], move |x| x[0].columns(cols.clone()))
            }
            3 => {
                let (top, left) = (self.below(10), self.below(4));
                let shape = (top + rows + self.below(3), left + cols + self.below(3));
                self.op(&format!("pad at {top}, {left}"), &[any], move |x| x[0].pad(shape, top, left))
            }
            4 => {
                let added = self.side(2 * rows);
                let right = self.of_shape((rows, added));
                self.op("beside", &[any, right], |x| x[0].beside(x[1]))
            }
            _ => {
                let size = rows * cols;
                let divisors: Vec<usize> = (1..=size).filter(|&divisor| size.is_multiple_of(divisor)).collect();
                let rows = self.one_of(&divisors);
                self.op("reshape", &[any], move |x| x[0].reshape((rows, size / rows)))
            }
        }
    }

    pub fn reduction(&mut self) -> Value {
        const REDUCTIONS: [Function; 5] = [
            ("sum", Var::sum),
            ("mean", Var::mean),
            ("row_sums", Var::row_sums),
            ("column_sums", Var::column_sums),
            ("row_ln_sum_exp", Var::row_ln_sum_exp),
        ];
        let (any, (name, reduction)) = (self.any(), self.one_of(&REDUCTIONS));
        let reduced = self.unary(name, any, reduction);
        // A long sum that happens to be small in the first run may be large in the next.
        let terms = any.shape.size() / reduced.shape.size();
        if terms > 16 { self.scale(reduced, 1.0 / (terms as f64).sqrt()) } else { reduced }
    }

    pub fn product(&mut self) -> Value {
        let any = self.any();
        let left = self.dressed(any);
        let Shape { rows, cols: inner } = left.shape;
        let right = if rows <= self.square_side() && self.chance(0.3) {
            self.unary("t", left, Var::t)
        } else {
            let cols = self.side(rows.max(inner));
            let transposed = self.chance(0.5);
            let stored = self.of_shape(if transposed { (cols, inner) } else { (inner, cols) });
            let stored = if self.chance(0.3) { self.masked(stored) } else { stored };
            if transposed { self.unary("t", stored, Var::t) } else { stored }
        };
        let product = self.dot(left, right);
        if self.chance(0.3) { self.masked(product) } else { product }
    }

    /// exp(−s ‖aᵢ − bⱼ‖²) for a few columns, whose gradient for s takes a way of its own.
    pub fn kernel(&mut self) -> Value {
        let (Shape { rows, cols }, features) = (self.shape(), 1 + self.below(3));
        let (a, b) = (self.of_shape((rows, features)), self.of_shape((cols, features)));
        self.squared_exponential(a, b)
    }

    pub fn factorisation(&mut self) -> Value {
        let factor = self.cholesky();
        match self.below(4) {
            0 => self.unary("ln_det_triangular", factor, Var::ln_det_triangular),
            1 => self.unary("inverse_lower", factor, Var::inverse_lower),
            _ => factor,
        }
    }

    pub fn solve(&mut self) -> Value {
        let triangle = if self.chance(0.5) { self.cholesky() } else { self.diagonally_dominant() };
        let side = triangle.shape.rows;
        let (count, choice) = (self.side(side), self.below(7));
        if choice == 6 {
            return self.unary("inverse_lower", triangle, Var::inverse_lower);
        }
        let known = self.of_shape(if choice < 2 { (count, side) } else { (side, count) });
        let operands = [triangle, if self.chance(0.25) { self.masked(known) } else { known }];
        match choice {
            0 | 1 => self.op("solve_lower_rows", &operands, |x| x[0].solve_lower_rows(x[1])),
            2 | 3 => self.op("solve_lower", &operands, |x| x[0].solve_lower(x[1])),
            _ => self.op("solve_lower_transposed", &operands, |x| x[0].solve_lower_transposed(x[1])),
        }
    }

    /// Some indices repeat, and some name no row.
    pub fn indexing(&mut self) -> Value {
        let (operand, is_gather) = (self.any(), self.chance(0.5));
        let rows = self.side(operand.shape.cols);
        let (count, range) = if is_gather { (rows, operand.shape.rows) } else { (operand.shape.rows, rows) };
        let indices = ndarray::Array2::from_shape_simple_fn((count, 1), || self.below(range + 2) as f64 - 1.0);
        let operands = [operand, self.table(indices)];
        if is_gather {
            return self.op("gather", &operands, |x| x[0].gather(x[1]));
        }
        self.op("scatter", &operands, move |x| x[0].scatter(x[1], rows))
    }

    /// Runs are of any length, and some rows are in none.
    pub fn attention(&mut self) -> Value {
        let (rows, width, columns, reach) = (1 + self.below(70), 1 + self.below(20), 1 + self.below(20), self.below(5));
        let (mut number, change) = (0.0, self.one_of(&[0.0, 0.05, 0.5]));
        let runs = ndarray::Array2::from_shape_simple_fn((rows, 1), || {
            if self.chance(change) {
                number = self.below(5) as f64 - 1.0;
            }
            number
        });
        let shapes = [(rows, width), (rows, width), (rows, columns), (2 * reach + 1, 1)];
        let [queries, keys, values, biases] = shapes.map(|shape| self.of_shape(shape));
        let operands = [self.scale(queries, 1.0 / width as f64), keys, values, biases, self.table(runs)];
        self.op("attend", &operands, |x| x[0].attend(x[1], x[2], x[3], x[4]))
    }

    /// Most rows have a few entries, in no order and at times in one place; some have none, and some many.
    pub fn sparse(&mut self) -> Value {
        let dense = self.any();
        let (rows, cols) = (self.side(dense.shape.cols), dense.shape.rows);
        let mut entries = Vec::new();
        for _ in 0..rows {
            let count = if self.chance(0.05) { 40 } else { self.below(5) };
            let row: Vec<_> = (0..count).map(|_| (self.below(cols), self.random.random_range(-1.0..1.0))).collect();
            entries.push(row);
        }
        let sparse = Sparse::from_rows(cols, entries).unwrap();
        self.op("sparse", &[dense], move |x| sparse.dot(x[0]))
    }

    pub fn convolution(&mut self) -> Value {
        let image = (1 + self.below(6), 1 + self.below(6));
        let (stride, padding) = (1 + self.below(3), self.below(3));
        let filter = [image.0, image.1].map(|length| 1 + self.below(3.min(length + 2 * padding)));
        let window = Window::new(image, filter.into(), stride, padding).unwrap();
        let images = self.one_of(&[1, 2, 3, 8, 16, 17, 32]);
        let [channels_in, channels_out] = [(); 2].map(|()| self.square_side().min(67));
        let mut operands = vec![self.of_shape((images * image.0 * image.1, channels_in))];
        for _ in 0..window.taps() {
            operands.push(self.of_shape((channels_in, channels_out)));
        }
        self.op(&format!("convolve {window:?}"), &operands, move |x| x[0].convolve(window, &x[1..]))
    }

    fn masked(&mut self, value: Value) -> Value {
        let (name, mask) = self.one_of(&TRIANGLES);
        self.unary(name, value, mask)
    }

    /// A value as products often see one: at times a triangle, at times scaled, at times transposed.
    fn dressed(&mut self, mut value: Value) -> Value {
        if self.chance(0.3) {
            value = self.masked(value);
        }
        if self.chance(0.2) {
            let scalar = self.of_shape((1, 1));
            value = self.mul(value, scalar);
        }
        if self.chance(0.4) { self.unary("t", value, Var::t) } else { value }
    }

    fn dot(&mut self, left: Value, right: Value) -> Value {
        self.op("dot", &[left, right], |x| x[0].dot(x[1]))
    }

    fn part_of(&mut self, length: usize) -> std::ops::Range<usize> {
        let part = self.side(1).min(length).max(length / 2);
        let start = self.below(length - part + 1);
        start..start + part
    }

    fn squared_exponential(&mut self, a: Value, b: Value) -> Value {
        let [norms_a, norms_b] = [a, b].map(|rows| self.unary("row_sums of squares", rows, |x| x.square().row_sums()));
        let [norms_b, b] = [norms_b, b].map(|value| self.unary("t", value, Var::t));
        let (norms, inner) = (self.add(norms_a, norms_b), self.dot(a, b));
        let twice = self.scale(inner, 2.0);
        let distances = self.op("sub", &[norms, twice], |x| x[0] - x[1]);
        let distances = self.unary("guard at 0", distances, |x| x.guard(0.0, f64::INFINITY));
        let scalar = self.of_shape((1, 1));
        let rate = self.unary("sigmoid negated", scalar, |x| -x.sigmoid());
        let exponent = self.mul(distances, rate);
        self.unary("exp", exponent, Var::exp)
    }

    /// The factor of a matrix whose condition number is small, whatever the values that go into it.
    fn cholesky(&mut self) -> Value {
        let side = self.square_side();
        let semi_definite = match self.below(3) {
            0 => {
                let whole = self.diagonally_dominant();
                return self.unary("cholesky", whole, Var::cholesky);
            }
            1 => {
                let points = self.of_shape((side, 2));
                self.squared_exponential(points, points)
            }
            _ => {
                let inner = self.side(side);
                let root = self.of_shape((side, inner));
                let transposed = self.unary("t", root, Var::t);
                let gram = self.dot(root, transposed);
                self.scale(gram, 1.0 / inner as f64)
            }
        };
        let scaled = self.scale(semi_definite, (16.0 / side as f64).min(1.0));
        let identity = self.op("identity", &[], move |_| Var::identity(side));
        let definite = self.add(scaled, identity);
        self.unary("cholesky", definite, Var::cholesky)
    }

    /// A square that is not symmetric, so that an op which reads above the diagonal is found out.
    fn diagonally_dominant(&mut self) -> Value {
        let side = self.square_side();
        let (square, column) = (self.of_shape((side, side)), self.of_shape((side, 1)));
        let small = self.within(square, 1.0 / side as f64);
        let varied = self.within(column, 0.5);
        let large = self.shift(varied, 2.0);
        let diagonal = self.op("on_diagonal", &[large], move |x| x[0].on_diagonal((side, side)));
        self.add(small, diagonal)
    }
}
