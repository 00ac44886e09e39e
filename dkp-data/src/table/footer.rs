//! Tells the totals and the notes at the end of a table from its last rows of data.

use super::cells::{Quantity, is_missing, is_value};
use super::rows::{Record, Typed};
use std::collections::{HashSet, VecDeque};

const TOTALS: [&str; 5] = ["total", "totals", "grand total", "subtotal", "sum"];
/// The most cells that are added up. Nobody sums a larger table in its last row.
const MOST_SUMMED: usize = 1 << 21;
/// A number is too often the sum of fewer by chance, and the more so if nothing else sets its row apart.
const FEWEST_ADDED: usize = 3;
const FEWEST_ADDED_FOR_ONE_SUM: usize = 10;

/// What is known of the rows so far, by which the next may be a footer.
#[derive(Debug, Default)]
pub(super) struct Footer {
    width: usize,
    /// Whether the first column has words such as "total" among its data, and not only at its end.
    has_inner_totals: bool,
    /// The [`shape`]s of the first cells of some rows of data.
    usual_shapes: HashSet<String>,
    decimal_comma: bool,
    /// One for each column, or none if totals are not looked for.
    sums: Vec<Sum>,
    rows: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct Sum {
    total: f64,
    count: usize,
    largest: f64,
    has_gap: bool,
}

/// What a number says of the row in which it stands.
#[derive(PartialEq)]
enum Evidence {
    /// It is its column's sum, which is hard to be by chance.
    Total,
    /// It is the mean, or a sum that could be chance.
    Open,
    Data,
}

impl Footer {
    /// For a table of `width` columns that begins with these rows.
    pub fn new(preview: &VecDeque<Record>, width: usize, decimal_comma: bool) -> Self {
        let first_half = preview.iter().take(preview.len().div_ceil(2));
        let usual_shapes = first_half.map(|record| shape(&record.cells[0])).collect();
        let footer = Self { width, usual_shapes, decimal_comma, sums: vec![Sum::default(); width], ..Self::default() };
        let mut above_footer = preview.iter().rev().skip_while(|record| footer.is_worded(record));
        Self { has_inner_totals: above_footer.any(|record| is_named_total(&record.cells[0])), ..footer }
    }

    /// For a table whose numbers are names, and have no sums.
    pub fn ignore_sums(&mut self) {
        self.sums.clear();
    }

    /// Whether the row's first cell makes it a note or a total.
    pub fn is_worded(&self, record: &Record) -> bool {
        let first = &record.cells[0];
        let is_sentence = record.filled() == 1 && self.width > 1 && first.contains(' ') && !is_value(first);
        let is_like_data = || record.cells.len() >= self.width && self.usual_shapes.contains(&shape(first));
        (is_sentence && !is_like_data()) || (is_named_total(first) && !self.has_inner_totals)
    }

    /// Whether the row's numbers are the sums of the rows that were [added](Self::add).
    pub fn is_sum(&self, record: &Record) -> bool {
        let (mut totals, mut most_added, mut has_new_gap) = (0, 0, false);
        for (column, sum) in self.sums.iter().enumerate() {
            match self.number(record, column).map(|number| sum.evidence(number)) {
                Some(Evidence::Data) => return false,
                Some(Evidence::Total) => (totals, most_added) = (totals + 1, most_added.max(sum.count)),
                Some(Evidence::Open) => {}
                None => has_new_gap |= !sum.has_gap && is_gap(record, column),
            }
        }
        let is_date =
            |column: usize| self.number(record, column).is_none() && Quantity::Date.fits(&record.text(column));
        most_added >= if totals > 1 || has_new_gap { FEWEST_ADDED } else { FEWEST_ADDED_FOR_ONE_SUM }
            && !(0..record.cells.len()).any(is_date)
    }

    /// Takes the row as data.
    pub fn add(&mut self, record: &Record) {
        self.rows += 1;
        if self.rows * self.width > MOST_SUMMED {
            self.ignore_sums();
        }
        for column in 0..self.sums.len() {
            let (number, sum) = (self.number(record, column), &mut self.sums[column]);
            sum.has_gap |= number.is_none() && is_gap(record, column);
            if let Some(number) = number {
                (sum.total, sum.count, sum.largest) =
                    (sum.total + number, sum.count + 1, sum.largest.max(number.abs()));
            }
        }
    }

    fn number(&self, record: &Record, column: usize) -> Option<f64> {
        match record.typed(column) {
            Some(Typed::Time(days) | Typed::Span(days)) => return Some(days),
            Some(typed) => return typed.number(),
            None => {}
        }
        let cell = record.cells.get(column).filter(|cell| cell.bytes().any(|byte| byte.is_ascii_digit()))?;
        cell.parse().ok().filter(|_| !self.decimal_comma).or_else(|| {
            let [point, comma] = Quantity::Number.read(cell);
            if self.decimal_comma { comma.or(point) } else { point.or(comma) }
        })
    }
}

impl Sum {
    fn evidence(self, number: f64) -> Evidence {
        let is_within = |share: f64, of: f64| (number - of).abs() <= share * of.abs().max(self.largest);
        // A text file holds numbers as they were shown, so the total may be that of digits which it lacks.
        let towers = number.abs() > 3.0 * self.largest && is_within(1e-2, self.total);
        let is_exact = is_within(1e-9, self.total);
        let has_many_digits = || format!("{number:.2e}").parse() != Ok(number);
        if towers || (is_exact && (number.abs() > self.largest || has_many_digits())) {
            Evidence::Total
        } else if is_exact || is_within(1e-3, self.total / self.count as f64) {
            Evidence::Open
        } else {
            Evidence::Data
        }
    }
}

fn is_gap(record: &Record, column: usize) -> bool {
    record.typed(column).is_none() && record.cells.get(column).is_none_or(is_missing)
}

fn is_named_total(cell: &str) -> bool {
    TOTALS.iter().any(|total| cell.trim_end_matches(':').eq_ignore_ascii_case(total))
}

/// The text with each word as `a` and each run of digits as `0`, so that `37.8 mm` is like `4.25 mm`.
fn shape(text: &str) -> String {
    let class = |c: char| match c {
        _ if c.is_alphabetic() => 'a',
        _ if c.is_numeric() => '0',
        other => other,
    };
    let mut shape = Vec::from_iter(text.chars().map(class));
    shape.dedup();
    shape.into_iter().collect()
}
