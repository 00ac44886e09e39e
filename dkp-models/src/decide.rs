//! Decisions from the probabilities of classes.

use dkp_core::ndarray::{ArrayView1, ArrayView2};
use dkp_core::wording::{abridged, did_you_mean};
use dkp_core::{Error, Result, SortByNumber};
use dkp_infer::Fitted;

const NAMED_CLASSES: usize = 10;

/// Labels a row as one class whenever that has at least some probability, and otherwise as the likeliest of the others.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Threshold {
    /// The index of that class.
    pub class: usize,
    /// The probability that it needs.
    pub probability: f64,
}

impl Threshold {
    /// That for the class with this name. Of two classes it need not be named, and is then the rarer in training, or else the second.
    pub fn new(fitted: &Fitted, class: Option<&str>, probability: f64) -> Result<Self> {
        if !(0.0..=1.0).contains(&probability) {
            return Err(Error::Setting(format!("a threshold is a probability from 0 to 1, not {probability}")));
        }
        let Some(classes) = fitted.schema().classes() else {
            return Err(Error::Setting("a threshold is for classes, but the model predicts numbers".into()));
        };
        let rarer = fitted.summary().check.as_ref().and_then(|check| Some(&*check.rare_class.as_ref()?.name));
        let name = match (class, classes) {
            (Some(name), _) => name,
            (None, [_, second]) => rarer.unwrap_or(second),
            (None, _) => {
                let (all, first) = (abridged(classes, NAMED_CLASSES), &classes[0]);
                return Err(Error::Setting(format!(
                    "the classes are {all}; name the one that the threshold is for, as in {first}={probability}"
                )));
            }
        };
        let unknown = || {
            Error::Setting(format!(
                "there is no class `{name}`{}",
                did_you_mean(name, classes.iter().map(String::as_str))
            ))
        };
        Ok(Self { class: classes.iter().position(|other| other == name).ok_or_else(unknown)?, probability })
    }

    /// The index of each row's class, from its probabilities.
    pub fn labels(&self, probabilities: ArrayView2<'_, f64>) -> Vec<usize> {
        let label = |row: ArrayView1<'_, f64>| {
            let is_reached = row.get(self.class).is_some_and(|&own| own >= self.probability);
            by_probability(row).into_iter().find(|&class| (class == self.class) == is_reached).unwrap_or(self.class)
        };
        probabilities.outer_iter().map(label).collect()
    }
}

/// For each row, the fewest classes whose probabilities add up to at least `coverage`, from the likeliest.
pub fn likely_sets(probabilities: ArrayView2<'_, f64>, coverage: f64) -> Vec<Vec<usize>> {
    let set = |row: ArrayView1<'_, f64>| {
        let mut covered = 0.0;
        let is_needed = |class: &usize| {
            let before = covered;
            covered += row[*class];
            before < coverage
        };
        by_probability(row).into_iter().take_while(is_needed).collect()
    };
    probabilities.outer_iter().map(set).collect()
}

fn by_probability(row: ArrayView1<'_, f64>) -> Vec<usize> {
    let mut classes = Vec::from_iter(0..row.len());
    classes.sort_by_number(|&class| -row[class]);
    classes
}

#[cfg(test)]
mod tests {
    use super::*;
    use dkp_core::ndarray::array;

    #[test]
    fn sets_and_thresholds_follow_the_probabilities() {
        let probabilities = array![[0.05, 0.7, 0.25], [0.95, 0.02, 0.03], [0.3, 0.3, 0.4]];
        assert_eq!(likely_sets(probabilities.view(), 0.9), [vec![1, 2], vec![0], vec![2, 0, 1]]);
        assert_eq!(Threshold { class: 2, probability: 0.25 }.labels(probabilities.view()), [2, 0, 2]);
        assert_eq!(Threshold { class: 1, probability: 0.8 }.labels(probabilities.view()), [2, 0, 2]);
    }
}
