//! A column of free text, as one yes-or-no column for each of its common words.

use dkp_core::{Field, FieldKind, SortByNumber};
use std::collections::{BTreeMap, BTreeSet};

/// Cells with fewer words than this, on average, are names or codes.
const FEWEST_WORDS: usize = 3;
/// A word must be in this many rows, and be absent from as many. A rarer one says little, and would give its rows away.
const FEWEST_ROWS: usize = 4;
/// The most words that a column becomes, and the most cells that they have together.
const MOST_WORDS: usize = 200;
const MOST_CELLS: usize = 1 << 25;

/// The runs of letters and digits in a cell, in lower case.
pub(super) fn words_of(cell: &str) -> BTreeSet<String> {
    cell.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Whether these different cells read as sentences or phrases.
pub(super) fn is_prose<'a>(cells: impl ExactSizeIterator<Item = &'a String>) -> bool {
    let count = cells.len();
    cells.map(|cell| cell.split_whitespace().count()).sum::<usize>() >= FEWEST_WORDS * count
}

/// A column of text.
pub(super) struct FreeText {
    /// For each word, the places of the different cells that have it.
    holders: BTreeMap<String, Vec<usize>>,
    /// The place of each row's cell among those, or NaN if it is missing.
    rows: Vec<f64>,
    /// The rows that have each of the different cells.
    counts: Vec<usize>,
}

impl FreeText {
    /// That of the different `cells`, each with its place, and the place of each row's.
    pub fn new(cells: impl ExactSizeIterator<Item = (String, usize)>, rows: Vec<f64>) -> Self {
        let (mut holders, mut counts) = (BTreeMap::<_, Vec<_>>::new(), vec![0; cells.len()]);
        for (cell, place) in cells {
            words_of(&cell).into_iter().for_each(|word| holders.entry(word).or_default().push(place));
        }
        rows.iter().filter(|place| !place.is_nan()).for_each(|&place| counts[place as usize] += 1);
        Self { holders, rows, counts }
    }

    /// The field of each word that divides the rows most evenly, with its values, in alphabetical order.
    pub fn fields(&self, column: &str) -> impl Iterator<Item = (Field, Vec<f64>)> {
        let minority = |places: &[usize]| {
            let with: usize = places.iter().map(|&place| self.counts[place]).sum();
            with.min(self.rows.len() - with)
        };
        let mut words = Vec::from_iter(self.holders.iter().filter(|(_, places)| minority(places) >= FEWEST_ROWS));
        words.sort_by_number(|(_, places)| -(minority(places) as f64));
        words.truncate(MOST_WORDS.min(MOST_CELLS / self.rows.len()));
        words.sort();
        words.into_iter().map(move |(word, places)| {
            let mut has_it = vec![0.0; self.counts.len()];
            places.iter().for_each(|&place| has_it[place] = 1.0);
            let values = Vec::from_iter(
                self.rows.iter().map(|&place| if place.is_nan() { 0.0 } else { has_it[place as usize] }),
            );
            let kind = FieldKind::Word { column: column.to_owned(), word: word.clone() };
            (Field::fit(format!("{column} has {word}"), kind, &values), values)
        })
    }
}
