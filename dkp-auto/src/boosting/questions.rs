//! The questions that a tree may ask, and each training row's answers.

use dkp_core::BatchSource;
use dkp_core::InputColumn;
use dkp_core::ndarray::Array2;
use dkp_infer::Description;

/// A yes-or-no input says yes above this share of the way between its values. The mean that fills a gap lies lower.
const YES: f64 = 0.999;
/// The most values that are read at a time.
const BLOCK_VALUES: usize = 1 << 18;

/// Whether an input is above a threshold.
#[derive(Clone, Copy, Debug)]
pub(super) struct Question {
    /// Its place among the inputs that are no codes.
    pub input: usize,
    pub threshold: f64,
}

/// Questions of which one number for each row, its bin, gives all the answers.
pub(super) struct Group {
    pub questions: Vec<Question>,
    /// Whether they are rising thresholds of one input, so that a row in bin b says yes to the first b. Otherwise it says yes to
    /// question b − 1 alone, as it does to one category of a column.
    pub is_ordered: bool,
    pub bins: Vec<u8>,
}

impl Group {
    /// Whether the rows in `bin` say yes to a question.
    pub fn says_yes(&self, bin: u8, question: usize) -> bool {
        if self.is_ordered { usize::from(bin) > question } else { usize::from(bin) == question + 1 }
    }
}

/// The groups of the described model, with the bins of these rows.
pub(super) fn groups(description: &Description, data: &dyn BatchSource, rows: &[usize]) -> Vec<Group> {
    let all = description.signature().columns();
    let (places, inputs): (Vec<usize>, Vec<&InputColumn>) =
        all.iter().enumerate().filter(|(_, input)| !input.is_code()).unzip();
    let varying = Vec::from_iter(inputs.into_iter().enumerate().filter(|(_, input)| input.spread() > 0.0));
    let are_levels = |(_, one): &(usize, &InputColumn), (_, next): &(usize, &InputColumn)| {
        one.field() == next.field() && one.is_two_valued() && next.is_two_valued()
    };
    let columns = varying.chunk_by(are_levels).flat_map(|inputs| inputs.chunks(u8::MAX.into()));
    let mut groups = Vec::from_iter(columns.map(without_rows));

    for block in rows.chunks((BLOCK_VALUES / all.len().max(1)).max(1)) {
        let mut values = Array2::zeros((block.len(), all.len()));
        data.batch(block, description.schema(), None, values.view_mut());
        for Group { questions, is_ordered, bins } in &mut groups {
            bins.extend(values.rows().into_iter().map(|row| {
                let is_yes = |question: &Question| question.threshold < row[places[question.input]];
                let last_yes = || questions.iter().rposition(is_yes).map_or(0, |place| place + 1);
                (if *is_ordered { questions.partition_point(is_yes) } else { last_yes() }) as u8
            }));
        }
    }
    groups
}

/// The group of one number, or of the yes-or-no inputs of one column.
fn without_rows(inputs: &[(usize, &InputColumn)]) -> Group {
    let is_ordered = !inputs[0].1.is_two_valued();
    let of_input = |&(input, column): &(usize, &InputColumn)| {
        let (share, values) = (if is_ordered { 0.5 } else { YES }, column.distinct_values());
        Vec::from_iter(
            values.windows(2).map(|pair| Question { input, threshold: pair[0] + share * (pair[1] - pair[0]) }),
        )
    };
    Group { questions: inputs.iter().flat_map(of_input).collect(), is_ordered, bins: Vec::new() }
}
