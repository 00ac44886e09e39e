//! Matrix products, by cuBLAS. It computes every entry, so a triangular result is masked afterwards.

use super::launch::{Call, Products, Strided};
use super::layout::Rectangle;
use super::lowering::{Lowering, Value};
use super::totals::Terms;
use crate::band::Band;
use crate::graph::{Id, Op};
use crate::ops::Product;
use crate::plan::{Code, Slot};
use crate::program::{Step, Work};
use crate::{Axis, Precision, Program, Shape};

/// A long sum into a small result is cut into parts, until the parts' results have about this many entries.
const AMPLE_ENTRIES: usize = 1 << 21;
const SHORTEST_PART: usize = 256;
const FEWEST_PARTS: usize = 4;

/// An operand as it lies in memory.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    pub value: Value,
    pub is_transposed: bool,
}

impl Value {
    pub(super) fn plain(self) -> Factor {
        Factor { value: self, is_transposed: false }
    }

    pub(super) fn transposed(self) -> Factor {
        Factor { value: self, is_transposed: true }
    }
}

/// A block of a value for each line of an image. The first is at its corner, and each is `step` entries after the one before.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    pub value: Value,
    pub shape: Shape,
    pub step: usize,
    pub is_transposed: bool,
}

impl Lines {
    pub fn within(value: Value, shape: Shape, step: usize) -> Self {
        Self { value, shape, step, is_transposed: false }
    }
}

impl Lowering<'_> {
    pub fn product(&mut self, step: &Step, form: Product) {
        let left = Factor { value: self.value(step.reads[0]), is_transposed: form.transpose_left };
        let right = Factor { value: self.value(step.reads[1]), is_transposed: form.transpose_right };
        self.multiply_into_node([left, right], step.writes[0], form.keep);
    }

    pub fn total_of_products(&mut self, step: &Step) {
        let (outer, extents) = (self.program.outer, self.program.extents);
        let [left, right] = [0, 1].map(|position| {
            let first = self.value(step.reads[position]);
            Value { shape: Shape { cols: first.shape.cols * extents.of(outer), ..first.shape }, ..first }
        });
        let id = step.writes[0];
        self.multiply_into_node([left.plain(), right.transposed()], id, self.program.nodes[id].band);
    }

    fn multiply_into_node(&mut self, factors: [Factor; 2], id: Id, keep: Band) {
        let result = self.value(id);
        let is_left_to_readers = self.masks_left.of(id) == keep;
        self.multiply(factors, result, if is_left_to_readers { Band::FULL } else { keep });
    }

    /// Writes the product inside `keep`, and zeros outside it.
    pub fn multiply(&mut self, [left, right]: [Factor; 2], result: Value, keep: Band) {
        let Shape { rows, cols } = result.shape;
        let inner = if left.is_transposed { left.value.shape.rows } else { left.value.shape.cols };
        let is_rough = self.is_rough();
        let [left_matrices, right_matrices, result_matrices] = [left, right, result.plain()].map(strided);
        let one = Products {
            rows,
            cols,
            inner,
            count: 1,
            left: left_matrices,
            right: right_matrices,
            result: result_matrices,
            is_rough,
        };

        let parts = (AMPLE_ENTRIES / result.shape.size()).min(inner / SHORTEST_PART);
        if parts >= FEWEST_PARTS && self.program.extents.instances(result.axes) == 1 {
            return self.multiply_in_parts(one, parts, result, keep);
        }
        self.multiply_each_instance(one, [left.value, right.value, result]);
        if keep != Band::FULL {
            self.copy(result, result, Rectangle { band: keep, ..Rectangle::whole(result.shape, rows) });
        }
    }

    /// Writes the product of the first two operands' blocks into the third's, on each of `count` lines.
    pub fn multiply_lines(&mut self, operands: [Lines; 3], count: usize) {
        let ([first, _, last], is_rough, entry_bytes) = (operands, self.is_rough(), self.precision.bytes());
        let (Shape { rows, cols }, inner) =
            (last.shape, if first.is_transposed { first.shape.rows } else { first.shape.cols });
        let from_line = |line: usize, count: usize| {
            let [left, right, result] = operands.map(|Lines { value, step, is_transposed, .. }| {
                let batch = value.batch.shifted(line * step * entry_bytes);
                Strided { matrix_stride: step, ..strided(Factor { value: Value { batch, ..value }, is_transposed }) }
            });
            Products { rows, cols, inner, count, left, right, result, is_rough }
        };
        if self.program.extents.instances(last.value.axes) == 1 {
            self.push(Call::Products(from_line(0, count)));
            return;
        }
        for line in 0..count {
            self.multiply_each_instance(from_line(line, 1), operands.map(|lines| lines.value));
        }
    }

    /// Whether the products of the step that is being lowered may round their operands to TF32.
    fn is_rough(&self) -> bool {
        self.precision == Precision::Tf32 && !self.is_exact[self.program.steps[self.step].writes[0]]
    }

    /// One call takes all instances along an axis, and along both if each operand's are evenly spaced.
    fn multiply_each_instance(&mut self, one: Products, values: [Value; 3]) {
        let extent = |axis: Axis| self.program.extents.instances(values[2].axes.intersect(axis.into()));
        let (outer, inner) = (self.program.outer, self.program.outer.other());
        let is_even = values.iter().all(|value| value.stride(inner) == value.stride(outer) * extent(outer));
        let (along, count, calls) = if is_even && extent(outer) > 1 {
            (outer, extent(outer) * extent(inner), 1)
        } else if extent(outer) >= extent(inner) {
            (outer, extent(outer), extent(inner))
        } else {
            (inner, extent(inner), extent(outer))
        };
        let entry_bytes = self.precision.bytes();
        for call in 0..calls {
            let placed = |matrices: Strided, value: Value| Strided {
                offset: matrices.offset + call * value.stride(along.other()),
                matrix_stride: value.stride(along) / entry_bytes,
                ..matrices
            };
            let (left, right) = (placed(one.left, values[0]), placed(one.right, values[1]));
            self.push(Call::Products(Products { count, left, right, result: placed(one.result, values[2]), ..one }));
        }
    }

    fn multiply_in_parts(&mut self, whole: Products, wanted_parts: usize, result: Value, keep: Band) {
        let length = (whole.inner / wanted_parts).next_multiple_of(SHORTEST_PART);
        let (full_parts, parts) = (whole.inner / length, whole.inner.div_ceil(length));
        let entries = result.shape.size();
        let sums = self.temporary((entries, parts), result.axes);

        let next_term = |matrices: Strided, is_down_columns| if is_down_columns { 1 } else { matrices.column_stride };
        let left = Strided { matrix_stride: length * next_term(whole.left, whole.left.is_transposed), ..whole.left };
        let right =
            Strided { matrix_stride: length * next_term(whole.right, !whole.right.is_transposed), ..whole.right };
        let of_parts = Strided { column_stride: whole.rows, matrix_stride: entries, ..strided(sums.plain()) };
        self.push(Call::Products(Products {
            inner: length,
            count: full_parts,
            left,
            right,
            result: of_parts,
            ..whole
        }));
        if parts > full_parts {
            let [left, right, result] = [left, right, of_parts].map(|matrices| Strided {
                offset: matrices.offset + full_parts * matrices.matrix_stride * self.precision.bytes(),
                ..matrices
            });
            self.push(Call::Products(Products { inner: whole.inner % length, left, right, result, ..whole }));
        }
        self.combine(Terms::of_sum(sums, parts, entries), result, keep);
    }
}

fn strided(Factor { value, is_transposed }: Factor) -> Strided {
    let (buffer, offset) = (value.batch.buffer, value.batch.offset);
    Strided { buffer, offset, column_stride: value.shape.rows, matrix_stride: 0, is_transposed }
}

/// The products whose masks are left to their readers, which saves a launch each.
pub(super) struct MasksLeft(Vec<Band>);

impl MasksLeft {
    pub fn new(program: &Program, is_root: &[bool]) -> Self {
        let mut masks = vec![Band::FULL; program.nodes.len()];
        for step in &program.steps {
            for (position, &id) in step.reads.iter().enumerate() {
                if masks[id] != Band::FULL && !can_mask(step, position, masks[id], program.nodes[id].shape) {
                    masks[id] = Band::FULL;
                }
            }
            let id = step.writes[0];
            match step.work {
                _ if is_root[id] => {}
                Work::Single(Op::Product(form)) => masks[id] = form.keep,
                Work::TotalOfProducts => masks[id] = program.nodes[id].band,
                _ => {}
            }
        }
        Self(masks)
    }

    /// The band outside which a node's buffer holds other numbers in place of its zeros.
    pub fn of(&self, id: Id) -> Band {
        self.0[id]
    }
}

/// Whether a step can do without the zeros outside `band` in the operand at `position`.
fn can_mask(step: &Step, position: usize, band: Band, shape: Shape) -> bool {
    match &step.work {
        Work::Chain(chain) => {
            let mut products = chain.instructions.iter().filter(|line| matches!(line.code, Code::Product { .. }));
            shape == chain.domain && !products.any(|line| line.operands.contains(&Slot::Read(position)))
        }
        Work::Single(Op::Total(_)) => true,
        Work::Single(Op::Cholesky | Op::InverseLower | Op::Mirror | Op::Diagonal) => band == Band::LOWER,
        _ => false,
    }
}

/// The nodes that TF32 must not round. A matrix to be factorised would stop being positive definite, so these are all that
/// one depends on. A solve cancels large terms, so these are also the products with an inverse.
pub(super) fn exact_nodes(program: &Program) -> Vec<bool> {
    let mut is_exact = vec![false; program.nodes.len()];
    for step in program.steps.iter().rev() {
        let factorises = matches!(step.work, Work::Single(Op::Cholesky | Op::InverseLower));
        if factorises || step.writes.iter().any(|&id| is_exact[id]) {
            step.reads.iter().for_each(|&id| is_exact[id] = true);
        }
    }
    for step in &program.steps {
        is_exact[step.writes[0]] |= step.reads.iter().any(|&id| program.nodes[id].op == Op::InverseLower);
    }
    is_exact
}
