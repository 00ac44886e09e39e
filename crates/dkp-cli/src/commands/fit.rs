//! `dkp fit`

use crate::flags::{ModelFlags, RunFlags, TableFlags, span};
use crate::output::{check_distinct, note};
use crate::training::{Checkpoints, train, was_interrupted};
use dkp_models::Result;
use dkp_models::prelude::*;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    table: TableFlags,
    /// The column to predict: a name, or a number from 1. Repeat it for several
    #[arg(long, required = true, value_name = "COLUMN")]
    target: Vec<String>,
    /// A column to leave out. Repeat it for several
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// A column of known standard deviations of the target; one for all targets, or one for each
    #[arg(long, value_name = "COLUMN")]
    error_bars: Vec<String>,
    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Go on from MODEL.checkpoint, if there is one, to the result that an unbroken run would have had
    #[arg(long)]
    resume: bool,
    /// How often to save MODEL.checkpoint
    #[arg(long, value_name = "SPAN", value_parser = span, default_value = "30s")]
    checkpoint_every: Duration,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let choice = self.model.choose()?;
        check_distinct(&self.output, &[&self.table.data])?;
        // Find a path that cannot be written now, and not after the fit.
        drop(AtomicFile::create(&self.output)?);

        let table = self.table.open()?;
        let form =
            format!("split at {}, {} a header", table.separator(), if table.has_header() { "with" } else { "without" });
        let columns = Columns::targets(&self.target).ignore(&self.ignore).side(&self.error_bars);
        let data = table.dataset(&choice.wants_classes().into_iter().fold(columns, Columns::classes))?;
        let schema = data.schema();
        let defaults = Defaults::new(&data);
        let model = choice.suited(&defaults)?;
        let engine = self.run.configure(choice.engine(&model, Some(&defaults))?);
        let checkpoints = Checkpoints::beside(&self.output, "", self.checkpoint_every);
        let mut trainer =
            if self.resume { checkpoints.resume(&engine, &model, &data)? } else { engine.trainer(&model, &data)? };

        let classes = schema.classes().map(|classes| format!(", {} classes", classes.len())).unwrap_or_default();
        let (rows, inputs, targets) = (data.rows(), schema.inputs().len(), schema.targets().join("`, `"));
        note(format_args!("Read {rows} row(s), {form}: {inputs} input(s), target `{targets}`{classes}."));
        for name in data.constant_inputs() {
            note(format_args!("warning: column `{name}` has one value in every row, so it will have no effect"));
        }

        for (first, second) in data.similar_classes() {
            note(format_args!(
                "warning: `{first}` and `{second}` are taken as two classes; if they are one, spell them alike"
            ));
        }

        let result = train(&mut trainer, "fit", self.run.profile, Some(&checkpoints));
        let fitted = trainer.fitted();
        let (summary, path) = (fitted.summary(), self.output.display());
        if result.is_ok() || summary.objective.is_some() {
            fitted.save(&self.output)?;
        }
        result.map_err(|error| match summary.objective {
            Some(_) => Error::Numerical(format!("{error} (the last good state is saved in {path})")),
            None => error,
        })?;
        if summary.rolled_back > 0 {
            note(format_args!("warning: {} step(s) were not finite, and were rolled back", summary.rolled_back));
        }
        let objective =
            summary.objective.map(|objective| format!(", objective {objective:.3} a row")).unwrap_or_default();
        note(format_args!(
            "Took {} step(s) in {:.1} s{objective}. Saved {path}.",
            summary.steps,
            trainer.elapsed().as_secs_f64()
        ));
        if was_interrupted() && !trainer.is_finished() {
            note("The fit was interrupted. To go on with it, give the same command with --resume.");
        } else {
            checkpoints.remove();
        }
        Ok(())
    }
}
