//! Sequences of varied length in chunks of one size.
//!
//! A chunk has room for some sequences and for some tokens. Its tokens lie one after another with padding only at the end, so the
//! work follows the sequences' own lengths.

use dkp_core::{BatchSource, Error, Layout, Result, SortByNumber};
use ndarray::{Array2, ArrayView2, ShapeBuilder, s};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The tokens that a chunk should have, which keeps a layer's matrices near the cache.
pub(crate) const CHUNK_TOKENS: usize = 1024;

/// The tokens in each row of `inputs`, whose last `columns` are for them.
pub(crate) fn lengths(inputs: ArrayView2<'_, f64>, columns: usize) -> Vec<usize> {
    let tokens = inputs.slice_move(s![.., inputs.ncols() - columns..]);
    tokens.rows().into_iter().map(|row| row.iter().take_while(|&&number| number > 0.0).count()).collect()
}

/// Refuses rows whose last columns are not the numbers of tokens and then zeros.
pub(crate) fn check_tokens(inputs: ArrayView2<'_, f64>, layout: Layout) -> Result<()> {
    let Layout::Sequences { length, vocabulary } = layout else { return Ok(()) };
    for (row, tokens) in inputs.slice(s![.., inputs.ncols() - length..]).rows().into_iter().enumerate() {
        let is_token = |number: f64| number >= 1.0 && number < vocabulary as f64 && number.fract() == 0.0;
        if !is_token(tokens[0]) || !tokens.iter().skip_while(|&&number| is_token(number)).all(|&number| number == 0.0) {
            let remedy = "make the inputs with `Dataset::sequence_inputs`";
            return Err(Error::Data(format!(
                "row {}: its last {length} inputs are not a sequence of tokens; {remedy}",
                row + 1
            )));
        }
    }
    Ok(())
}

/// The columns that [`TokenRows::packed`](dkp_core::TokenRows::packed) takes, with room for `room` tokens.
pub(crate) fn packed(inputs: ArrayView2<'_, f64>, columns: usize, room: usize) -> Array2<f64> {
    let (mut packed, mut place) = (Array2::zeros((room, 3).f()), 0);
    packed.column_mut(1).fill(-1.0);
    for (sequence, tokens) in inputs.slice(s![.., inputs.ncols() - columns..]).rows().into_iter().enumerate() {
        for (position, &number) in tokens.iter().take_while(|&&number| number > 0.0).enumerate() {
            (packed[[place, 0]], packed[[place, 1]], packed[[place, 2]]) = (number, sequence as f64, position as f64);
            place += 1;
        }
    }
    packed
}

/// How the training rows are shared among the chunks of a pass, so that each has about as many tokens.
///
/// The lengths in each chunk are settled once. A pass shuffles the chunks, and the rows among the places for their length.
#[derive(Clone, Debug)]
pub(crate) struct Packing {
    /// Those of every row.
    pub lengths: Vec<usize>,
    /// The rows, from the longest.
    by_length: Vec<usize>,
    /// The places in `by_length` that each chunk takes.
    bins: Vec<Vec<usize>>,
    /// The chunks in a batch, and the most sequences and tokens in any.
    pub chunks: usize,
    pub most_rows: usize,
    pub most_tokens: usize,
}

impl Packing {
    /// For batches of about `batch` rows, if the data are sequences. A GPU takes a batch as one chunk.
    pub fn new(data: &dyn BatchSource, batch: usize, is_whole: bool) -> Result<Option<Self>> {
        let Some(columns) = data.schema().layout().token_columns() else { return Ok(None) };
        let (mut lengths, mut inputs) = (Vec::new(), Array2::zeros((1, data.schema().inputs().len())));
        for row in 0..data.rows() {
            data.inputs(&[row], inputs.view_mut());
            check_tokens(inputs.view(), data.schema().layout())?;
            lengths.extend(self::lengths(inputs.view(), columns));
        }
        let mut by_length = Vec::from_iter(0..lengths.len());
        by_length.sort_by_number(|&row| -(lengths[row] as f64));

        // Every chunk has room for the longest sequence, so there are no more of them than that room can fill.
        let total: usize = lengths.iter().sum();
        let most_bins = total / lengths[by_length[0]];
        let batches = (lengths.len() / batch).clamp(1, most_bins);
        let wanted = if is_whole { 1 } else { (total / batches).div_ceil(CHUNK_TOKENS).next_multiple_of(2) };
        let chunks = wanted.min(most_bins / batches);

        let mut bins = vec![Vec::new(); batches * chunks];
        let mut loads = BinaryHeap::from_iter((0..bins.len()).map(|bin| Reverse((0, bin))));
        for (place, &row) in by_length.iter().enumerate() {
            let mut lightest = loads.peek_mut().expect("there is at least one chunk");
            bins[lightest.0.1].push(place);
            lightest.0.0 += lengths[row];
        }
        let most_tokens = loads.iter().map(|Reverse((load, _))| *load).max().unwrap_or(1);
        let most_rows = bins.iter().map(Vec::len).max().unwrap_or(1);
        Ok(Some(Self { lengths, by_length, bins, chunks, most_rows, most_tokens }))
    }

    pub fn batches_per_pass(&self) -> usize {
        self.bins.len() / self.chunks
    }

    /// The rows of each batch in a pass with this seed. Taken in order, they fill no more than the batch's chunks.
    pub fn pass(&self, seed: u64) -> Vec<Vec<usize>> {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (mut rows, mut bins) = (self.by_length.clone(), Vec::from_iter(&self.bins));
        rows.chunk_by_mut(|&a, &b| self.lengths[a] == self.lengths[b]).for_each(|alike| alike.shuffle(&mut generator));
        bins.shuffle(&mut generator);
        bins.chunks(self.chunks)
            .map(|batch| batch.iter().copied().flatten().map(|&place| rows[place]).collect())
            .collect()
    }
}
