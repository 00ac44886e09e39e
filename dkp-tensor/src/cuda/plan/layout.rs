//! Ops that only move entries.

use super::lowering::{Lowering, Value};
use crate::Shape;
use crate::band::Band;
use crate::cuda::kernels::{Family, THREADS, WARP};
use crate::graph::Op;
use crate::program::Step;

/// Where a copy reads and writes, in entries.
pub(super) struct Rectangle {
    /// Its corner in the result, and its size. The rest of the result is zero.
    pub corner: (usize, usize),
    pub shape: Shape,
    /// Its first entry in the source, and the steps to the next row and the next column there.
    pub first: usize,
    pub steps: [usize; 2],
    /// The step to the result's next column.
    pub result_stride: usize,
    pub band: Band,
}

impl Rectangle {
    /// All of a dense result, from the start of a source whose columns are `stride` apart.
    pub fn whole(shape: Shape, stride: usize) -> Self {
        Self { corner: (0, 0), shape, first: 0, steps: [1, stride], result_stride: shape.rows, band: Band::FULL }
    }
}

impl Lowering<'_> {
    pub fn move_entries(&mut self, step: &Step, op: Op) {
        let (source, id) = (self.value(step.reads[0]), step.writes[0]);
        let (shape, stride) = (self.program.nodes[id].shape, source.shape.rows);
        let whole = Rectangle::whole(shape, stride);
        let keeps_order = op == Op::Reshape || (op == Op::Transpose && (shape.rows == 1 || shape.cols == 1));
        let rectangle = match op {
            _ if keeps_order && !self.is_root[id] && source.axes == step.axes => {
                self.values[id] = Some(Value { shape, ..source });
                return;
            }
            _ if keeps_order => Rectangle::whole(shape, shape.rows),
            Op::Transpose | Op::Mirror => return self.transpose(step, op == Op::Mirror),
            Op::Diagonal => Rectangle { steps: [stride + 1, 0], ..whole },
            Op::Slice(top, left) => Rectangle { first: top + left * stride, ..whole },
            Op::Pad(top, left) => Rectangle { corner: (top, left), shape: source.shape, ..whole },
            op => unreachable!("the planner makes no single step of {op:?}"),
        };
        let result = self.value(id);
        self.copy(source, result, rectangle);
    }

    pub fn copy(&mut self, mut source: Value, result: Value, rectangle: Rectangle) {
        let Rectangle { corner: (top, left), shape, first, steps, result_stride, band } = rectangle;
        source.batch = source.batch.shifted(first * self.precision.bytes());
        let arguments = self
            .grid(result.axes, result.shape.size().div_ceil(THREADS))
            .numbers([result.shape.rows, result.shape.cols, result_stride, top, left, shape.rows, shape.cols])
            .numbers(steps)
            .band(band)
            .read(source)
            .write(result);
        self.launch(Family::Layout.kernel("copy_rectangle"), 0, arguments);
    }

    fn transpose(&mut self, step: &Step, is_mirror: bool) {
        let (source, result) = (self.value(step.reads[0]), self.value(step.writes[0]));
        let Shape { rows, cols } = result.shape;
        let squares = rows.div_ceil(WARP) * cols.div_ceil(WARP);
        let arguments =
            self.grid(step.axes, squares).numbers([rows, cols, is_mirror.into()]).read(source).write(result);
        self.launch(Family::Layout.kernel("transpose"), WARP * (WARP + 1), arguments);
    }
}
