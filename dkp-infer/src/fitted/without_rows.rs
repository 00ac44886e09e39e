//! A fitted model that can be passed on without its training rows.

use super::mixture::{Fitted, Part, Specialist};
use super::summary::Summary;
use crate::description::described::Description;
use crate::description::kept::KeptRows;
use crate::description::relations::Relations;
use crate::posterior::built_in::Conditioned;
use crate::predict::member::Member;
use crate::predict::predictor::Predictors;
use crate::session::made_up::FEWEST_ROWS;
use crate::session::summarising::summarised;
use dkp_core::{Field, Result};

/// A category with fewer rows than this is rare. Counts come from shares, so the limit lies between two whole numbers.
const RARE_BELOW: f64 = FEWEST_ROWS as f64 - 0.5;

impl Fitted {
    /// Whether it holds anything that [`without_rows`](Self::without_rows) would leave out.
    pub fn holds_rows(&self) -> bool {
        let has_own = |Part { member, .. }: &Part| training_rows(member).is_some() || safer_relations(member).is_some();
        self.parts.iter().any(has_own)
            || self.specialists().any(|(_, fitted)| fitted.holds_rows())
            || !self.experiments().is_empty()
            || self.has_rows_among_parameters()
            || self.hashed_fields() != self.schema().fields()
    }

    /// The model with a summary at made-up points in the place of the rows that it conditions on, and with a hash for each label
    /// that fewer than four rows have. That takes one pass over the rows.
    ///
    /// It is `None` if the model cannot predict without its rows: if its inducing points are still training rows, as a full-rank
    /// or a sampled model's are, or if its rows have no summary.
    pub fn without_rows(&self) -> Result<Option<Self>> {
        self.summarised_under(&self.hashed_fields())
    }

    fn summarised_under(&self, fields: &[Field]) -> Result<Option<Self>> {
        if self.has_rows_among_parameters() {
            return Ok(None);
        }
        let (mut parts, mut specialists) = (Vec::new(), Vec::new());
        for Part { weight, member, .. } in &self.parts {
            let Some(mut member) = with_summary(member)? else { return Ok(None) };
            if let Some(relations) = safer_relations(&member) {
                member.description.relations = Some(relations);
            }
            if fields != self.schema().fields() {
                let Description { schema, signature, .. } = &mut member.description;
                *schema = schema.clone().with_fields(fields.to_vec());
                *signature = signature.clone().renaming_columns(schema.inputs());
            }
            parts.push(Part { weight: *weight, member, predictors: Predictors::default() });
        }
        for &Specialist { target, share, ref fitted } in &self.specialists {
            let Some(fitted) = fitted.summarised_under(fields)? else { return Ok(None) };
            specialists.push(Specialist { target, share, fitted });
        }
        Ok(Some(Self { parts, specialists, summary: Summary { experiments: Vec::new(), ..self.summary.clone() } }))
    }

    /// A sentence that says so, if it predicts from a summary because its rows are not at hand.
    pub fn missing_rows_warning(&self) -> Option<String> {
        let gain = |part: &Part| Some(part.weight * part.member.description.kept.as_ref()?.summary.as_ref()?.gain);
        let percent = (100.0 * self.parts.iter().filter_map(gain).reduce(|sum, gain| sum + gain)?).ceil();
        Some(format!(
            "this model is without its training rows, so it predicts from a summary of them; its own .rows file, if that is put \
             beside it, could at best cut its errors by about {percent}%"
        ))
    }

    fn has_rows_among_parameters(&self) -> bool {
        // A companion is only ever taken once its run has ended.
        let is_trained = |member: &Member| self.summary.steps > 0 || member.description.companion.is_some();
        self.parts.iter().any(|Part { member, .. }| {
            member.description.has_rows_among_parameters(&member.parameters().frozen_paths(), is_trained(member))
        })
    }

    fn hashed_fields(&self) -> Vec<Field> {
        // A field's shares are of the cells that it had.
        let gaps = |column: usize| self.description().relations.as_ref().map_or(0, |relations| relations.gaps(column));
        let share = |column: usize| RARE_BELOW / self.signature().rows().saturating_sub(gaps(column)).max(1) as f64;
        // A node that names one category's input must still find it.
        let is_needed = |input: &str| self.parts.iter().any(|part| part.member.description.model.names_column(input));
        let fields = self.schema().fields().iter().enumerate();
        fields.map(|(column, field)| field.hashing_labels_under(share(column), is_needed)).collect()
    }
}

impl Description {
    /// Whether the model's inducing points are training rows, or next to them, with the parameters at `frozen` left alone.
    ///
    /// A read-out's points leave their rows only if each must serve several. Nothing draws those of hidden layers alone to a row.
    pub fn has_rows_among_parameters(&self, frozen: &[String], is_trained: bool) -> bool {
        let movable =
            if self.model.conditioning().is_some() { usize::MAX } else { self.signature.rows() / FEWEST_ROWS };
        // A model that cannot be recorded is given no benefit of the doubt.
        let trace = self.model.trace(&self.signature).ok();
        trace.is_none_or(|trace| trace.stays_on_rows(frozen, if is_trained { movable } else { 0 }))
    }
}

fn safer_relations(member: &Member) -> Option<Relations> {
    member.description.relations.as_ref()?.without_rare_categories(RARE_BELOW)
}

fn training_rows(member: &Member) -> Option<&KeptRows> {
    member.description.kept.as_ref().filter(|kept| !kept.are_made_up())
}

/// The member with a summary for any rows that it keeps, if they have one.
fn with_summary(member: &Member) -> Result<Option<Member>> {
    let Some(kept) = training_rows(member) else { return Ok(Some(member.clone())) };
    let (Member { description, options, .. }, parameters) = (member, member.parameters());
    let outlined = kept.outline_under(parameters).map(|outline| outline.points.clone());
    let Some(points) = outlined.map_or_else(|| summarised(member.centred(), kept), |it| Ok(Some(it)))? else {
        return Ok(None);
    };
    let summarised = Member::new(description.clone(), Box::new(Conditioned::new(parameters.clone(), points)))?;
    Ok(Some(Member { options: options.clone(), ..summarised }))
}
