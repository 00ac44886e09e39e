//! How a column of a table becomes inputs.

use crate::{Layout, Vocabulary};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

/// What a hashed label starts with.
const HASHED: &str = "hashed:";

/// What stands for a category's label in a model that is not to give it away. It is the same in every release.
pub fn hashed_label(label: &str) -> String {
    format!("{HASHED}{:016x}", XxHash64::oneshot(0, label.as_bytes()))
}

/// Whether a label is one of those.
pub fn is_hashed_label(label: &str) -> bool {
    label.starts_with(HASHED)
}

/// What the cells of a column are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FieldKind {
    /// Numbers, as they are.
    Number,
    /// Yes or no, as one or zero.
    Boolean,
    /// Dates and times, as days since the start of 1970.
    Date,
    /// Words. Each has an input that is one where it stands, except that two need only the second's; or they are [codes](Field::as_codes).
    Categories(Vec<String>),
    /// Whether the free text in a column has a word, as one or zero. Such a column is a field for each of its common words.
    Word {
        /// The column's name.
        column: String,
        /// In lower case.
        word: String,
    },
    /// Text, as the numbers of its tokens and then zeros. It is the last field of its table.
    Sequence(Vocabulary),
    /// An image, as its channels in turn, each line by line, with values from 0 to 255. It is the last field of its table.
    Image {
        /// The values of a pixel.
        channels: usize,
        /// Pixels down it.
        height: usize,
        /// Pixels across it.
        width: usize,
    },
}

/// A column of a table, and the inputs that it becomes: its values, and then, if some training cells were missing, an
/// indicator of that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    name: String,
    kind: FieldKind,
    /// What stands for a missing cell: the mean of each input over the training cells that were there.
    fill: Vec<f64>,
    has_indicator: bool,
    /// Whether its categories share one input. `fill` then has each one's share, and `has_indicator` says that there were gaps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_coded: bool,
    /// Whether its times are those of the local clock, whatever their offset from UTC.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_local: bool,
    /// Whether it only says which group a row is in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_group: bool,
}

impl Field {
    /// The codes of no category at all, which equals nothing; of a category that was never seen; and of a missing cell.
    pub const NO_CODE: f64 = -1.0;
    pub(crate) const NEW_CODE: f64 = -2.0;
    pub(crate) const MISSING_CODE: f64 = -3.0;

    /// The field of a column with these training `values`, as [`encode`](Self::encode) takes them.
    pub fn fit(name: String, kind: FieldKind, values: &[f64]) -> Self {
        let present: ndarray::Array1<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        let fill = match &kind {
            FieldKind::Categories(words) => {
                let mut shares = vec![0.0; words.len()];
                for &index in &present {
                    shares.get_mut(index as usize).into_iter().for_each(|count| *count += 1.0);
                }
                shares[first_with_input(words)..].iter().map(|count| count / present.len().max(1) as f64).collect()
            }
            FieldKind::Sequence(_) | FieldKind::Image { .. } => Vec::new(),
            _ => vec![crate::engine::mean_and_deviation(present.view()).0],
        };
        Self {
            name,
            kind,
            fill,
            has_indicator: present.len() < values.len(),
            is_coded: false,
            is_local: false,
            is_group: false,
        }
    }

    /// The same field with a single input, which holds the index of each cell's category. Only the equality of two such codes has a
    /// meaning. Missing cells have a code of their own, and so have all the categories that were never seen.
    ///
    /// A field that has no more than two categories stays as it is.
    #[must_use]
    pub fn as_codes(&self) -> Self {
        Self { is_coded: self.levels() > 2, ..self.clone() }
    }

    /// The same field as [codes](Self::as_codes) that only say which group a row is in. A node reads it only if it names it, and a table
    /// may lack it at prediction, where each row is then of a new group.
    #[must_use]
    pub fn as_group(&self) -> Self {
        Self { is_group: self.levels() > 2, ..self.as_codes() }
    }

    /// The field that also reads the rows of `later`, which are this `share` of all, unless those need other inputs. Only codes can grow.
    pub fn including(&self, later: &Self, share: f64) -> Option<Self> {
        match (&self.kind, &later.kind) {
            (FieldKind::Categories(own), FieldKind::Categories(all))
                if self.is_coded && later.is_coded && all.len() > own.len() =>
            {
                let mixed = |(level, of_later): (usize, &f64)| {
                    share * of_later + (1.0 - share) * self.fill.get(level).unwrap_or(&0.0)
                };
                let fill = later.fill.iter().enumerate().map(mixed).collect();
                all.starts_with(own).then(|| Self { kind: later.kind.clone(), fill, ..self.clone() })
            }
            _ => (self.inputs() == later.inputs()).then(|| self.clone()),
        }
    }

    /// Whether it [only says which group a row is in](Self::as_group).
    pub fn is_group(&self) -> bool {
        self.is_group
    }

    /// The layout of its cells, if they are sequences or images.
    pub fn items(&self) -> Option<Layout> {
        match self.kind {
            FieldKind::Sequence(ref vocabulary) => Some(vocabulary.layout()),
            FieldKind::Image { height, width, .. } => Some(Layout::Image { height, width }),
            _ => None,
        }
    }

    /// The same field, with its times read on the local clock or else in UTC.
    #[must_use]
    pub fn with_local_time(self, is_local: bool) -> Self {
        Self { is_local, ..self }
    }

    /// Whether its times are those of the local clock, whatever their offset from UTC.
    pub fn is_local(&self) -> bool {
        self.is_local
    }

    /// The name of the table's column that it is read from, which is its own unless it is a [word](FieldKind::Word).
    pub fn column(&self) -> &str {
        if let FieldKind::Word { column, .. } = &self.kind { column } else { &self.name }
    }

    /// Whether its input holds [codes](Self::as_codes).
    pub fn is_coded(&self) -> bool {
        self.is_coded
    }

    /// The number of its categories, or zero.
    pub fn levels(&self) -> usize {
        if let FieldKind::Categories(words) = &self.kind { words.len() } else { 0 }
    }

    /// Whether some of its training cells were missing.
    pub fn had_gaps(&self) -> bool {
        self.has_indicator
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What its cells are.
    pub fn kind(&self) -> &FieldKind {
        &self.kind
    }

    /// Whether its last input says that the cell was missing.
    pub fn has_indicator(&self) -> bool {
        self.has_indicator && !self.is_coded
    }

    /// The number of its inputs.
    pub fn width(&self) -> usize {
        match &self.kind {
            _ if self.is_coded => 1,
            FieldKind::Sequence(vocabulary) => vocabulary.longest(),
            FieldKind::Image { channels, height, width } => channels.saturating_mul(*height).saturating_mul(*width),
            _ => self.fill.len() + usize::from(self.has_indicator),
        }
    }

    /// The names of its inputs, such as `colour=red` and `colour is missing`.
    pub fn inputs(&self) -> Vec<String> {
        let mut names = match &self.kind {
            FieldKind::Categories(words) if !self.is_coded => {
                words[first_with_input(words)..].iter().map(|word| format!("{}={word}", self.name)).collect()
            }
            FieldKind::Sequence(_) | FieldKind::Image { .. } => {
                (1..=self.width()).map(|place| format!("{}[{place}]", self.name)).collect()
            }
            _ => vec![self.name.clone()],
        };
        names.extend(self.has_indicator().then(|| format!("{} is missing", self.name)));
        names
    }

    /// The inputs for a cell, given as its number, as the index of its category, or as NaN if it is missing.
    ///
    /// A missing cell stays NaN, unless the field has an indicator. A category past the last is one that was never seen, and
    /// has the training mean of each input. A fitted model knows both by those values, and allows for its doubt about them.
    pub fn encode(&self, value: f64) -> impl Iterator<Item = f64> {
        (0..self.width()).map(move |position| self.input(position, value))
    }

    /// The one of those inputs at `position`.
    #[inline]
    pub fn input(&self, position: usize, value: f64) -> f64 {
        if self.is_coded {
            return match value {
                _ if value.is_nan() => Self::MISSING_CODE,
                _ if value >= self.levels() as f64 => Self::NEW_CODE,
                _ => value,
            };
        }
        let Some(&fill) = self.fill.get(position) else { return value.is_nan().into() };
        match &self.kind {
            _ if value.is_nan() => {
                if self.has_indicator {
                    fill
                } else {
                    value
                }
            }
            FieldKind::Categories(words) if value >= words.len() as f64 => fill,
            FieldKind::Categories(words) => f64::from(value as usize == position + first_with_input(words)),
            _ => value,
        }
    }

    /// The cell that gave these inputs, as [`encode`](Self::encode) takes it. A category that was never seen is missing.
    pub fn decode(&self, inputs: ndarray::ArrayView1<'_, f64>) -> f64 {
        match &self.kind {
            _ if self.is_coded => {
                if inputs[0] >= 0.0 {
                    inputs[0]
                } else {
                    f64::NAN
                }
            }
            _ if self.has_indicator && inputs[self.fill.len()] != 0.0 => f64::NAN,
            FieldKind::Categories(words) if words.len() != 2 => {
                inputs.iter().position(|&input| input == 1.0).map_or(f64::NAN, |index| index as f64)
            }
            FieldKind::Categories(_) | FieldKind::Boolean if inputs[0].fract() != 0.0 => f64::NAN,
            _ => inputs[0],
        }
    }

    /// The training mean of each input but the indicator. A sequence has none, and nor have codes.
    pub fn fill(&self) -> &[f64] {
        if self.is_coded { &[] } else { &self.fill }
    }

    /// The share of the training cells that each category has, if its input holds [codes](Self::as_codes).
    pub fn shares_of_codes(&self) -> &[f64] {
        if self.is_coded { &self.fill } else { &[] }
    }

    /// Whether these are the inputs of a category that was never seen.
    pub fn is_new_category(&self, inputs: ndarray::ArrayView1<'_, f64>) -> bool {
        if self.is_coded {
            return inputs[0] == Self::NEW_CODE;
        }
        let is_fill = || inputs.iter().zip(&self.fill).all(|(input, fill)| input == fill);
        matches!(self.kind, FieldKind::Categories(_)) && is_fill() && self.fill.iter().any(|fill| fill.fract() != 0.0)
    }

    /// The field with a [hash](hashed_label) for each label that under this `share` of the rows have, unless `is_needed` holds for the
    /// name of its input.
    pub fn hashing_labels_under(&self, share: f64, is_needed: impl Fn(&str) -> bool) -> Self {
        let FieldKind::Categories(words) = &self.kind else { return self.clone() };
        let of_first = (words.len() == 2).then(|| 1.0 - self.fill.iter().sum::<f64>());
        let label = |(word, own): (&String, f64)| {
            // A group is often a person, however many rows it has.
            let is_hidden = (own < share || self.is_group)
                && !is_hashed_label(word)
                && !is_needed(&format!("{}={word}", self.name));
            if is_hidden { hashed_label(word) } else { word.clone() }
        };
        let shares = of_first.into_iter().chain(self.fill.iter().copied());
        Self { kind: FieldKind::Categories(words.iter().zip(shares).map(label).collect()), ..self.clone() }
    }

    /// Whether its cells are numbers or dates, which have a range.
    pub fn is_numeric(&self) -> bool {
        matches!(self.kind, FieldKind::Number | FieldKind::Date)
    }
}

fn first_with_input(words: &[String]) -> usize {
    usize::from(words.len() == 2)
}
