//! `dkp spec`

use crate::flags::ModelFlags;
use crate::output::{check_distinct, print};
use dkp_models::Result;
use dkp_models::front_end::typical_model;
use dkp_models::prelude::*;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp spec --model diwp --depth 3 -o spec.toml
  dkp spec model.dkp --json
  dkp spec --spec demand.toml --dot | dot -Tsvg > demand.svg")]
pub struct Args {
    /// A model file, whose spec to print in place of the default's or a preset's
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
        let model = match &self.fitted {
            Some(path) => crate::flags::load_model(path)?.model().clone(),
            None => typical_model(&self.model.apply(FitOptions::default())?)?,
        };
        if let Some(path) = &self.output {
            // A spec may be rewritten in place, but a drawing must not replace it.
            let source = self.fitted.as_deref().or(self.model.spec.as_deref().filter(|_| self.dot));
            check_distinct(path, source.as_slice())?;
            return if self.dot { AtomicFile::replace(path, model.to_dot().as_bytes()) } else { model.save_spec(path) };
        }
        let text = if self.dot {
            model.to_dot()
        } else if self.json {
            model.to_json()?
        } else {
            model.to_toml()?
        };
        print(text.trim_end())
    }
}
