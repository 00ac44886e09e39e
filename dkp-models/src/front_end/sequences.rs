//! What front ends say of sequences.

use super::{inputs, predict};
use dkp_core::ndarray::s;
use dkp_core::{BatchSource, Result, TokenKind, Vocabulary};
use dkp_infer::Fitted;

/// A longer sequence has its tokens hidden some at a time.
const MOST_PARTS: usize = 128;

/// As in "4 different characters; up to 512 in a row".
pub fn describe_vocabulary(vocabulary: &Vocabulary) -> String {
    let kind = if vocabulary.kind() == TokenKind::Words { "words" } else { "characters" };
    format!("{} different {kind}; up to {} in a row", vocabulary.tokens().len(), vocabulary.longest())
}

/// Which positions of one sequence matter to its prediction.
#[derive(Clone, Debug)]
pub struct Influence {
    /// The likeliest class, or the first target.
    pub output: usize,
    /// Its probability, or its mean.
    pub predicted: f64,
    /// Each token, or `None` for an unknown one, with how far the prediction falls when it is hidden.
    pub tokens: Vec<(Option<String>, f64)>,
}

impl Influence {
    /// That of one row of `data`, if the model takes sequences. A token is hidden by making it unknown.
    pub fn of(fitted: &Fitted, data: &dyn BatchSource, row: usize) -> Result<Option<Self>> {
        let Some((_, vocabulary)) = fitted.schema().sequence() else { return Ok(None) };
        let whole = inputs(data, &[row]);
        let first = whole.ncols() - vocabulary.longest();
        let numbers = Vec::from_iter(whole.slice(s![0, first..]).into_iter().take_while(|&&number| number > 0.0));
        let span = numbers.len().div_ceil(MOST_PARTS);
        let parts = numbers.len().div_ceil(span);

        let rows = vec![row; parts + 1];
        let mut x = inputs(data, &rows);
        (0..numbers.len()).for_each(|place| x[[place / span, first + place]] = Vocabulary::UNKNOWN.into());
        let means = predict(fitted, data, &rows, &x)?;
        let output = means.labels().map_or(0, |labels| labels[parts]);
        let means = means.mean().column(output).to_owned();
        let token = |(place, &&number): (usize, &&f64)| {
            (vocabulary.token(number as u32).map(str::to_owned), means[parts] - means[place / span])
        };
        Ok(Some(Self { output, predicted: means[parts], tokens: numbers.iter().enumerate().map(token).collect() }))
    }
}
