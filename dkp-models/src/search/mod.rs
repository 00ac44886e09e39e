//! The default fit of a table: a few trials on held-out rows choose a model, which is then finished on all rows.

mod bounds;
mod candidates;
mod columns;
mod cycles;
mod design;
mod effort;
mod held_out;
mod memory;
mod report;
mod trials;
mod wild;

pub(crate) use candidates::{Candidate, suits_the_default};
pub(crate) use columns::numeric_columns;
pub(crate) use design::{Design, Slots, check_depth, read_out, wishart_kernel, wishart_posterior};
pub(crate) use effort::{Effort, Stage};

use crate::copies::{Copies, counts};
use crate::prelude::*;
use bounds::End;
use candidates::candidates;
use columns::{Column, cells, distinct};
use cycles::Cycle;
use dkp_core::Result;
use dkp_infer::Subset;
use std::ops::{ControlFlow, Deref};
use std::time::Instant;
use trials::{Observer, Trials};
use wild::{WildCell, wild_cells, wild_targets};

/// With more latent functions than this, a factorisation for each costs more than a preset's inducing points.
const MOST_FUNCTIONS: usize = 30;
/// The depth that is tried beside depth 1.
pub(crate) const DEPTH: usize = 2;
/// The most cells that are held at a time while the columns are looked at.
const CELLS_AT_A_TIME: usize = 1 << 22;

/// The choices that are open for a table, before any trial.
#[derive(Debug)]
pub(crate) struct Search {
    options: FitOptions,
    /// The deepest model that may be chosen, with the plainest likelihood and no cycles.
    design: Design,
    candidates: Vec<Candidate>,
    /// What the target's values say of its least and its greatest.
    ends: [End; 2],
    /// The columns along which there could be cycles, with the ordered ones first.
    axes: Vec<Column>,
    wild: Vec<WildCell>,
    copies: Option<Copies>,
}

impl Search {
    /// The search for these data, or `None` if the options or the data call for a preset or a spec.
    pub fn new(options: &FitOptions, data: &dyn BatchSource) -> Option<Self> {
        let schema = data.schema();
        if !options.leaves_the_model_open() || schema.layout() != Layout::Points {
            return None;
        }
        let copies = Copies::find(data);
        let mut wild = wild_targets(&evidence(data, copies.as_ref(), &[]));
        let shown = evidence(data, copies.as_ref(), &wild);
        let ends = bounds::ends(&shown);
        let candidates = match options.preset_likelihood() {
            Some(likelihood) => vec![Candidate::given(likelihood, schema)],
            None => candidates(&shown, ends),
        };
        if candidates[0].functions > MOST_FUNCTIONS {
            return None;
        }

        let (columns, rows) = (numeric_columns(schema), Vec::from_iter(0..data.rows()));
        let (mut ordered, mut continuous) = (Vec::new(), Vec::new());
        for group in columns.chunks((CELLS_AT_A_TIME / rows.len().max(1)).max(1)) {
            for (column, cells) in group.iter().zip(cells(data, group, &rows)) {
                wild.extend(wild_cells(&column.name, &cells, None));
                if column.is_ordered(&cells) {
                    ordered.push(column.clone());
                } else if 2 * distinct(&cells).len() > cells.len() {
                    continuous.push(column.clone());
                }
            }
        }
        let design = Design {
            rows: shown.rows_with_targets().len(),
            numeric_columns: columns.len(),
            ordered_columns: ordered.iter().map(|column| column.name.clone()).collect(),
            ..typical_design(options, candidates[0].clone())
        };
        Some(Self {
            options: options.clone(),
            design,
            candidates,
            ends,
            axes: [ordered, continuous].concat(),
            wild,
            copies,
        })
    }

    /// The model that stands in until the trials have chosen one.
    pub fn first_model(&self) -> Result<Model> {
        self.design.model()
    }

    /// The run of `model` on all rows.
    pub fn engine(&self, model: &Model, stage: Stage, schema: &Schema) -> Vi {
        let engine = Effort::new(model, schema, self.design.rows).engine(stage);
        self.options.configure(engine).setting_aside(target_cells(&self.wild)).counting(counts(self.copies.as_ref()))
    }

    /// The run of the model that the trials chose, which is short if it starts where one of them ended.
    pub fn final_engine(&self, model: &Model, was_tried: bool, schema: &Schema) -> Vi {
        self.engine(model, if was_tried { Stage::Finish } else { Stage::Whole }, schema)
    }

    /// Whether the trials could have chosen `model`, having found what `check` says.
    pub fn allows(&self, model: &Model, check: &SelfCheck) -> bool {
        let cycle = |(column, period): &(String, f64)| Cycle { column: column.clone(), period: *period };
        let cycles = check.cycles.iter().map(cycle).collect();
        let design = Design { depth: self.options.depth.unwrap_or(check.depth), cycles, ..self.design.clone() };
        // The default of an earlier release is another model, so only the choices can be compared.
        if model.stopping().is_none() {
            return design.depth == check.depth && self.candidates.iter().any(|it| it.name == check.likelihood);
        }
        let bounded = self.candidates.iter().map(|likelihood| likelihood.bounded([check.lower, check.upper]));
        let mut models = bounded.map(|likelihood| Design { likelihood, ..design.clone() }.model());
        models.any(|allowed| allowed.is_ok_and(|allowed| allowed == *model))
    }

    /// At each end, any limit that the trials may show to be a bound, and the value at which a row would have passed it.
    fn limits_to_test(&self) -> [Option<(f64, f64)>; 2] {
        self.ends.map(|end| match end {
            End::Possible { limit, threshold } if self.candidates[0].takes_bounds() => Some((limit, threshold)),
            _ => None,
        })
    }

    /// Runs the trials, and sets `trainer` to the start of the chosen model's final run. If `observer` stops them, it is
    /// set to the best model so far.
    pub fn run<'a, Data: Deref<Target = dyn BatchSource + 'a>>(
        &self,
        trainer: &mut Trainer<'a, Data>,
        observer: Observer<'_>,
    ) -> Result<ControlFlow<()>> {
        let started = Instant::now();
        let data = &**trainer.data();
        let findings = Trials::run(self, &evidence(data, self.copies.as_ref(), &self.wild), observer)?;
        let model = findings.design.model()?;
        let start = findings.best.as_ref().map(|trial| &trial.parameters[0]);
        let engine = self.final_engine(&model, start.is_some(), data.schema());
        trainer.restart(&engine, &model, start, started.elapsed())?;
        // The trials may have used up the time, and then no last step will do this.
        if trainer.is_finished() || findings.was_stopped {
            trainer.settle()?;
        }
        if findings.was_stopped {
            return Ok(ControlFlow::Break(()));
        }
        let kept_rows = trainer.fitted().description().kept_rows().map_or(0, |[table, _]| table.nrows());
        let check = report::self_check(self, &findings, kept_rows, &**trainer.data());
        trainer.set_check(check);
        Ok(ControlFlow::Continue(()))
    }
}

/// The default model for a table of a thousand rows and a few columns, or `None` if the options call for another.
pub(crate) fn typical_model(options: &FitOptions) -> Option<Result<Model>> {
    let schema = Schema::new(vec!["x".into()], vec!["y".into()]);
    let likelihood = options.preset_likelihood().unwrap_or_else(|| Warped::new().into());
    options.leaves_the_model_open().then(|| typical_design(options, Candidate::given(likelihood, &schema)).model())
}

fn typical_design(options: &FitOptions, likelihood: Candidate) -> Design {
    let slots = Slots { width: options.width, ..Slots::default() };
    Design { slots, ..Design::new(likelihood, options.depth.unwrap_or(DEPTH), 1_000, 8) }
}

/// Makes the refit of a default model leave out wild targets too, and gives a sentence that says so if there are any.
pub(crate) fn screening_targets(engine: Vi, data: &dyn BatchSource, copies: Option<&Copies>) -> (Vi, Vec<String>) {
    let wild = wild_targets(&evidence(data, copies, &[]));
    (engine.setting_aside(target_cells(&wild)), report::wild_sentences(&wild, data))
}

fn target_cells(wild: &[WildCell]) -> Vec<(usize, usize)> {
    wild.iter().filter_map(|cell| Some((cell.row, cell.target?))).collect()
}

/// `data` with only the targets that are evidence: none that is `wild`, a copy, or of no weight.
fn evidence<'a>(data: &'a dyn BatchSource, copies: Option<&Copies>, wild: &[WildCell]) -> Subset<'a> {
    let counted = Subset::all(data).counting(copies.map(|copies| &copies.counts));
    let rows = counted.counted_rows();
    counted.showing(&rows).hiding(&target_cells(wild))
}
