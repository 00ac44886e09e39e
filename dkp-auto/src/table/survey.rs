//! What a table's columns and targets show before any trial.

use super::bounds::{self, End};
use super::candidates::{Candidate, candidates};
use super::columns::{Column, cells, distinct, numeric_columns};
use super::design::{Design, Slots};
use crate::screening::wild::{WildCell, wild_cells};
use crate::tuning::axes::MOST_CALENDARS;
use dkp_core::{BatchSource, Likelihood, Schema};
use dkp_posteriors::StudentT;

/// The most cells that are held at a time while the columns are looked at.
const CELLS_AT_A_TIME: usize = 1 << 22;

/// The choices that are open for a table.
pub(super) struct Survey {
    /// The deepest model that may be chosen, with the plainest likelihood and no cycles.
    pub design: Design,
    pub candidates: Vec<Candidate>,
    /// A likelihood with heavy tails, if that may be tried where the others leave stray errors.
    pub robust: Option<Candidate>,
    /// What the target's values say of its least and its greatest.
    pub ends: [End; 2],
    /// The columns along which there could be cycles, with the ordered ones first.
    pub axes: Vec<Column>,
    pub wild_inputs: Vec<WildCell>,
}

impl Survey {
    /// With no `likelihoods`, the candidates are those that the target's values allow.
    pub fn new(data: &dyn BatchSource, likelihoods: &[Box<dyn Likelihood>], depth: usize, slots: &Slots) -> Self {
        let (schema, ends) = (data.schema(), bounds::ends(data));
        let candidates = match likelihoods {
            [] => candidates(data, ends),
            given => given.iter().map(|likelihood| Candidate::given(likelihood.clone(), schema)).collect(),
        };
        let (columns, rows) = (numeric_columns(schema), Vec::from_iter(0..data.rows()));
        let mut calendars = Vec::new();
        let (mut ordered, mut continuous, mut wild_inputs) = (Vec::new(), Vec::new(), Vec::new());
        for group in columns.chunks((CELLS_AT_A_TIME / rows.len().max(1)).max(1)) {
            for (column, cells) in group.iter().zip(cells(data, group, &rows)) {
                wild_inputs.extend(wild_cells(&column.name, &cells, None));
                calendars.extend(column.calendars(&cells).map(|day_of| (column.name.clone(), day_of)));
                if column.is_ordered(&cells) {
                    ordered.push(column.clone());
                } else if 2 * distinct(&cells).len() > cells.len() {
                    continuous.push(column.clone());
                }
            }
        }
        let mut design = Design::new(candidates[0].clone(), depth, data.rows_with_targets().len(), columns.len());
        (design.slots, design.ordered_columns) =
            (slots.clone(), ordered.iter().map(|column| column.name.clone()).collect());
        calendars.truncate(MOST_CALENDARS);
        (design.calendars, design.group) = (calendars, schema.group().map(|field| field.name().to_owned()));
        let is_free =
            likelihoods.is_empty() && candidates[0].takes_bounds() && ends.iter().all(|end| end.shown().is_none());
        let robust = is_free.then(|| Candidate::new("real, with stray values", StudentT::new(), schema));
        Self { design, candidates, robust, ends, axes: [ordered, continuous].concat(), wild_inputs }
    }

    /// The same for one of several targets, with only likelihoods whose predictions can be mixed with those under the `joint` one.
    pub fn mixing_with(mut self, joint: &Candidate, schema: &Schema) -> Self {
        let can_mix = |own: &Candidate| {
            own.has_density && joint.has_density || own.component.targets() == joint.component.targets()
        };
        self.candidates.retain(can_mix);
        self.robust = self.robust.filter(can_mix);
        if self.candidates.is_empty() {
            self.candidates.push(Candidate::new(&joint.name, joint.component.clone(), schema));
        }
        self.design.likelihood = self.candidates[0].clone();
        self
    }
}
