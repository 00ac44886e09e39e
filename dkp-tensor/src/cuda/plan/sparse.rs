//! Products with a constant sparse matrix, by `sparse.cu`.

use super::launch::Argument;
use super::lowering::Lowering;
use crate::cuda::kernels::{Family, THREADS};
use crate::program::Step;

impl Lowering<'_> {
    /// Gives each of the program's sparse matrices two buffers: where its rows start, and its entries.
    pub fn store_sparse_matrices(&mut self) {
        for sparse in &self.program.sparse {
            let (mut starts, mut entries) = (vec![0], Vec::new());
            for row in sparse.rows() {
                entries.extend(row.iter().flat_map(|&(col, value)| [col as u64, value.to_bits()]));
                starts.push(entries.len() as u64 / 2);
            }
            let buffers =
                [starts, entries].map(|words| self.constant(words.into_iter().map(Argument::Number).collect()));
            self.sparse.push(buffers);
        }
    }

    pub fn sparse_product(&mut self, step: &Step, index: usize) {
        let (dense, result) = (self.value(step.reads[0]), self.value(step.writes[0]));
        let arguments = self
            .grid(step.axes, result.shape.size().div_ceil(THREADS))
            .numbers([result.shape.rows, result.shape.cols])
            .with(self.sparse[index].map(|buffer| Argument::Address(buffer, 0)))
            .read(dense)
            .write(result);
        self.launch(Family::Sparse.kernel("sparse_product"), 0, arguments);
    }
}
