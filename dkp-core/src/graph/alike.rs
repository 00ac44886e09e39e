//! Which rows are of one group.

use super::chosen::ChosenColumns;
use crate::{Context, Field, Gram, Var};

/// Two standardised labels that are closer than this are the same.
const SAME_NUMBER: f64 = 1e-9;
/// Two categories' numbers are at least one apart.
const SAME_CATEGORY: f64 = 0.01;

impl ChosenColumns {
    /// G = 1 for two rows that agree in all the columns, and otherwise 0. A number counts as a label.
    ///
    /// A [code](Field::as_codes) that is new or missing agrees with no other row's.
    pub fn alike(&self, cx: &Context) -> Gram {
        let of_codes = self.codes.iter().map(|&(position, _)| {
            let [inducing, rows] = [self.inducing, self.rows].map(|all| all.columns(position..position + 1).detach());
            let shared = |one: Var, other: Var| are_within(one, other, 0.5) * (1.0 - one.less_than(-0.5));
            let own = |codes: Var| 1.0 - are_within(codes, Var::scalar(Field::NO_CODE), 0.5);
            let among = |codes: Var| Var::identity(codes.rows()).select(own(codes), shared(codes, codes));
            Gram::new(among(inducing), shared(rows, inducing), own(rows)).with_joint(cx.is_joint().then(|| among(rows)))
        });
        let of_others = self.fields().into_iter().map(|field| {
            let ([inducing, rows], reach) = match field.inputs().len() {
                1 => ([field.inducing, field.rows].map(|all| field.select(all).detach()), SAME_NUMBER),
                count => {
                    let numbers = Var::from_fn((count, 1), |input, _| (input + 1) as f64);
                    (field.raw_values(cx).map(|yeses| yeses.dot(numbers).detach()), SAME_CATEGORY)
                }
            };
            Gram::new(are_within(inducing, inducing, reach), are_within(rows, inducing, reach), Var::scalar(1.0))
                .with_joint(cx.is_joint().then(|| are_within(rows, rows, reach)))
        });
        let all = of_codes.chain(of_others).reduce(|all, own| all.zip(&own, |all, own| all * own));
        all.unwrap_or_else(|| self.gram(|values| values, cx)).with_layout(cx.layout_of_rows())
    }
}

/// Whether each entry of the column `one` is within `reach` of each of the column `other`.
fn are_within(one: Var, other: Var, reach: f64) -> Var {
    (one - other.t()).abs().less_than(reach)
}
