//! How far rows are from some of the kept rows, as the output kernel sees them.

use super::centred::Centred;
use super::chunks::Rows;
use super::recorder::{Request, Session};
use dkp_core::{Error, Result, Var};
use dkp_tensor::NoiseKey;
use ndarray::{Array2, ArrayView1, ArrayView2, s};

const CHUNK_ROWS: usize = 128;
const CHUNKS: usize = 8;
/// Distances are rounded to this share of the kernel's size, so that rounding cannot break a tie between equal rows.
const RESOLUTION: f64 = 1e-9;

/// E(f(x) − f(c))² under the prior, for any row x and each of some centres c, as a whole number.
pub(crate) struct Distances {
    session: Session,
    squared: Var,
    centres: usize,
}

impl Distances {
    /// The distances to these of the kept rows.
    pub fn to(model: Centred<'_>, centres: &[usize]) -> Result<Self> {
        let request = model.request(Rows::streamed(CHUNKS, CHUNK_ROWS));
        let recorder = model.record(Request { block_rows: centres.len(), ..request });
        let trace = recorder.cx.trace();
        let kernel = trace.grams().iter().rfind(|(path, _)| path == "output.kernel");
        let (_, kernel) = kernel.ok_or_else(|| Error::Model("the model has no output kernel".into()))?;
        let squared = kernel.squared_distances() / (kernel.ii().diagonal().mean() * RESOLUTION);

        let mut session = model.open(recorder, &[squared])?;
        session.set_block(model.description, centres)?;
        Ok(Self { session, squared, centres: centres.len() })
    }

    /// Gives `visit` the index of each of the preprocessed rows, and its distance to each centre.
    pub fn for_each(
        &mut self,
        x: ArrayView2<'_, f64>,
        mut visit: impl FnMut(usize, ArrayView1<'_, u64>),
    ) -> Result<()> {
        let chunking = self.session.batch.rows;
        let mut values = Array2::zeros((CHUNK_ROWS, self.centres));
        for rows in chunking.runs(x.nrows()) {
            let chunks = self.session.set_rows(x.slice(s![rows.clone(), ..]), None)?;
            self.session.runner.run_chunks(NoiseKey::new(0, 0), chunks)?;
            for (chunk, chunk_rows) in chunking.chunks_of(rows.len()).enumerate() {
                self.session.runner.get(self.squared, 0, chunk, values.view_mut())?;
                let rounded = values.mapv(|value| (value + 0.5) as u64);
                for (row, distances) in chunk_rows.zip(rounded.rows()) {
                    visit(rows.start + row, distances);
                }
            }
        }
        Ok(())
    }
}

/// The place of the least distance; the first, where several tie.
pub(crate) fn closest(distances: ArrayView1<'_, u64>) -> usize {
    (0..distances.len()).min_by_key(|&place| distances[place]).unwrap_or(0)
}

/// The rows with the smallest keys so far. Of equal ones, the earlier rows stay.
pub(crate) struct Nearest {
    heap: std::collections::BinaryHeap<(u64, usize)>,
    capacity: usize,
}

impl Nearest {
    pub fn new(capacity: usize) -> Self {
        Self { heap: std::collections::BinaryHeap::with_capacity(capacity), capacity }
    }

    pub fn offer(&mut self, key: u64, row: usize) {
        if self.heap.len() < self.capacity {
            self.heap.push((key, row));
        } else if let Some(mut farthest) = self.heap.peek_mut().filter(|farthest| key < farthest.0) {
            *farthest = (key, row);
        }
    }

    /// The rows, in their own order.
    pub fn rows(self) -> Vec<usize> {
        let mut rows = Vec::from_iter(self.heap.into_iter().map(|(_, row)| row));
        rows.sort_unstable();
        rows
    }
}
