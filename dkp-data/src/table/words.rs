//! Finds a cell among the categories or the classes of a fitted model.

use super::cells::shortened;
use super::listed;
use dkp_core::SortByNumber;
use dkp_core::engine::{hashed_label, is_hashed_label};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

const NAMED: usize = 5;
/// The most unseen categories of one column that are counted, so that memory does not grow with a table's length.
const MOST_COUNTED: usize = 1 << 20;
/// From here on, an `f64` does not hold every whole number.
const LEAST_INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// The words that a model knows, each with its index.
#[derive(Debug)]
pub(super) struct Words {
    by_spelling: HashMap<String, usize>,
    /// By their bits. It is empty unless every word that is not hashed is a number, and no two are the same `f64`.
    by_value: HashMap<u64, usize>,
}

impl Words {
    pub fn new(words: &[String]) -> Self {
        let bits = |word: &String| {
            let value = word.parse::<f64>().ok()?;
            (value.abs() < LEAST_INEXACT || value.to_string() == *word).then_some(value.to_bits())
        };
        let plain = words.iter().zip(0..).filter(|(word, _)| !is_hashed_label(word));
        let by_value: Option<HashMap<_, _>> = plain.clone().map(|(word, index)| Some((bits(word)?, index))).collect();
        Self {
            by_spelling: words.iter().cloned().zip(0..).collect(),
            by_value: by_value.filter(|values| values.len() == plain.count()).unwrap_or_default(),
        }
    }

    pub fn len(&self) -> usize {
        self.by_spelling.len()
    }

    /// Adds a word after the others, and gives its index.
    pub fn learn(&mut self, word: String) -> usize {
        let index = self.len();
        *self.by_spelling.entry(word).or_insert(index)
    }

    /// All the words, by their indices.
    pub fn in_order(&self) -> Vec<String> {
        let mut words = Vec::from_iter(&self.by_spelling);
        words.sort_by_number(|&(_, &index)| index as f64);
        words.into_iter().map(|(word, _)| word.clone()).collect()
    }

    pub fn exactly(&self, word: &str) -> Option<usize> {
        self.by_spelling.get(word).copied()
    }

    /// The word itself or its hash, or the only one that differs from it in case, or the same number in another spelling. `stored`
    /// is the number that a typed file holds for it.
    pub fn find(&self, word: &str, stored: Option<f64>) -> Option<usize> {
        let by_letters = || {
            let mut matches = self.by_spelling.iter().filter(|(known, _)| known.eq_ignore_ascii_case(word));
            matches.next().filter(|_| matches.next().is_none()).map(|(_, &index)| index)
        };
        // A model may know 0.1 as 0.10000000149011612, from a column that was once of single precision.
        let widened = word.parse::<f32>().ok().filter(|single| single.to_string() == word).map(f64::from);
        let mut values = [word.parse().ok(), stored, widened].into_iter().flatten();
        let by_hash = |word: &str| self.exactly(&hashed_label(word));
        let by_number = |value: f64| {
            self.by_value
                .get(&value.to_bits())
                .copied()
                .or_else(|| by_hash(&value.to_string()).filter(|_| value.abs() < LEAST_INEXACT))
        };
        self.exactly(word).or_else(|| by_hash(word)).or_else(by_letters).or_else(|| values.find_map(by_number))
    }
}

/// The different words of a column that a model never saw.
#[derive(Debug, Default)]
pub(super) struct Unseen {
    /// The first few, in alphabetical order.
    named: BTreeSet<String>,
    hashes: HashSet<u64>,
}

impl Unseen {
    pub fn insert(&mut self, word: &str) {
        if self.hashes.len() < MOST_COUNTED {
            self.hashes.insert(BuildHasherDefault::<DefaultHasher>::default().hash_one(word));
        }
        self.named.insert(shortened(word));
        if self.named.len() > NAMED {
            self.named.pop_last();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    /// The first few, quoted, and how many more there are.
    pub fn listed(&self) -> String {
        let named = listed(&Vec::from_iter(&self.named), NAMED);
        match self.hashes.len() - self.named.len() {
            0 => named,
            more if self.hashes.len() == MOST_COUNTED => format!("{named} and at least {more} more"),
            more => format!("{named} and {more} more"),
        }
    }
}
