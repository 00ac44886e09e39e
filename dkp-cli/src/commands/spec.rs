//! `dkp spec`

use crate::flags::ModelFlags;
use crate::output::{check_distinct, file_named, print};
use dkp_models::front_end::typical_model;
use dkp_models::prelude::*;
use dkp_models::{AtomicFile, Result, plan_of};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp spec --model diwp --depth 3 -o spec.toml
  dkp spec model.dkp --json
  dkp spec --spec demand.toml --dot | dot -Tsvg > demand.svg")]
pub struct Args {
    /// A model file, whose model and plan to print in place of the default's or a preset's
    #[arg(value_name = "MODEL", conflicts_with = "ModelFlags")]
    fitted: Option<PathBuf>,
    /// Print JSON, not TOML
    #[arg(long, conflicts_with = "output")]
    json: bool,
    /// Print a drawing of the model's nodes, in Graphviz's DOT language
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    /// Write the spec to a file: as JSON if its name ends in .json
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (model, procedure) = match &self.fitted {
            Some(path) => {
                let fitted = crate::flags::load_model(path)?;
                (fitted.model().clone(), plan_of(&fitted)?.map(|plan| plan.procedure))
            }
            None => {
                let options = self.model.apply(FitOptions::default())?;
                (typical_model(&options)?, options.procedure)
            }
        };
        match procedure {
            Some(procedure) => self.write(&Plan { model: model.clone(), procedure }, &model),
            None => self.write(&model, &model),
        }
    }

    fn write(&self, spec: &impl Spec, model: &Model) -> Result<()> {
        if let Some(path) = file_named(self.output.as_deref()) {
            // A spec may be rewritten in place, but a drawing must not replace it.
            let source = self.fitted.as_deref().or(self.model.spec.as_deref().filter(|_| self.dot));
            check_distinct(path, source.as_slice())?;
            return if self.dot { AtomicFile::replace(path, model.to_dot().as_bytes()) } else { spec.save_spec(path) };
        }
        let text = if self.dot {
            model.to_dot()
        } else if self.json {
            spec.to_json()?
        } else {
            spec.to_toml()?
        };
        print(text.trim_end())
    }
}
