//! `dkp fit`

use crate::flags::{self, ColumnFlags, DataFlags, ModelFlags, RunFlags, load_model, span};
use crate::output::{check_distinct, destination, fall_silent, note, print, warn};
use crate::signals::limit_patience;
use crate::training::{
    HOW_TO_RESUME, allow_interruption, checkpoint_beside, note_resumption, profile_if_asked, train_until_interrupted,
};
use dkp_models::front_end::{Preparation, TrainingData, salvage};
use dkp_models::prelude::*;
use dkp_models::{AtomicFile, Fit, Result, Summary, rows_path};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::time::Duration;

const IMAGES: &str = "Images and graphs";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp fit train.csv --target strength -o model.dkp
  dkp fit trial.xlsx --target yield --ignore plot,notes --time 2m -o model.dkp
  dkp fit more-rows.csv --from model.dkp -o refitted.dkp
  dkp fit photos/ --flip --epochs 30 -o model.dkp
  dkp fit nodes.csv --target label --edges edges.csv --id id --split-column split -o model.dkp")]
pub struct Args {
    #[command(flatten)]
    columns: ColumnFlags,
    /// Where to save the model; - is standard output
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Start from this model, with its columns and its spec: a quick refit after rows were added
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["ColumnFlags", "ModelFlags"])]
    from: Option<PathBuf>,
    /// Go on from MODEL.checkpoint, if there is one, to the result that an unbroken run would have had
    #[arg(long)]
    resume: bool,
    /// How often to save MODEL.checkpoint; with images, it is also saved after an epoch if that is cheap
    #[arg(long, value_name = "SPAN", value_parser = span, default_value = "30s")]
    checkpoint_every: Duration,
    /// Print how the fit went, with its check on held-out rows, as one JSON object
    #[arg(long)]
    json: bool,
    /// Leave out the check on held-out rows where it takes a second fit, or keeps images from training
    #[arg(long)]
    no_check: bool,
    /// Save one file that holds the training rows too, and no MODEL.rows beside it
    #[arg(long)]
    with_rows: bool,
    /// Share each step among the processes that mpirun or srun has started; needs a build with the mpi feature
    #[arg(long)]
    mpi: bool,
    #[command(flatten)]
    data: DataFlags,
    /// Train on random crops, by moving each image up to this many pixels [default: a sixteenth of its shorter side]
    #[arg(long, value_name = "PIXELS", help_heading = IMAGES)]
    crop: Option<usize>,
    /// Train on images that are flipped left to right half of the time
    #[arg(long, help_heading = IMAGES)]
    flip: bool,
    /// Only centre and scale the images, with no ZCA whitening
    #[arg(long, help_heading = IMAGES)]
    no_whitening: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if !self.mpi {
            return self.fit(None);
        }
        let ranks = Ranks::mpi()?;
        if !ranks.is_first() {
            fall_silent();
        }
        ranks.conclude(self.fit(Some(ranks.clone())))
    }

    fn fit(&self, ranks: Option<Ranks>) -> Result<()> {
        let output = destination(&self.output);
        let mut options = flags::options(&self.model, &self.run)?;
        (options.ranks, options.no_check, options.with_rows) = (ranks, self.no_check, self.with_rows);
        if self.mpi && self.data.files(None).contains(&Path::new("-")) {
            return Err(Error::Setting("standard input reaches only one rank; with --mpi, name a file".into()));
        }
        if !AtomicFile::is_stream(output) {
            options = options
                .checkpoint(checkpoint_beside(output, ""))
                .checkpoint_every(self.checkpoint_every)
                .resume(self.resume);
        } else if self.resume || (self.json && output.ends_with("stdout")) {
            let flag = if self.resume { "--resume" } else { "--json" };
            return Err(Error::Setting(format!("{flag} needs the model to go to a file; name one with -o")));
        }
        check_distinct(output, &self.data.files(self.model.spec.as_ref()))?;
        // Find a path that cannot be written now, and not after the fit.
        if options.ranks.as_ref().is_none_or(Ranks::is_first) {
            AtomicFile::check(output)?;
        }

        let earlier = self.from.as_deref().map(load_model).transpose()?;
        let TrainingData { data, summary } =
            self.preparation().read(&self.data.source(), &options, earlier.as_ref(), &mut warn)?;
        let mut fit = match &earlier {
            Some(earlier) => options.start_from(earlier, &*data)?,
            None => options.start(&*data)?,
        };
        // A warning may say where an earlier checkpoint has been moved, so a refusal must not lose it.
        fit.check_destination(output).inspect_err(|_| fit.warnings().iter().for_each(warn))?;
        note_resumption(&fit);
        summary.iter().for_each(note);
        fit.warnings().iter().for_each(warn);
        let megabytes = fit.peak_bytes().div_ceil(1_000_000);
        allow_interruption(&fit);
        note(format_args!("The fit takes about {megabytes} MB of memory."));

        let result = train_until_interrupted(&mut fit, "fit");
        profile_if_asked(&fit, &options);
        match (result, fit.destination(output)) {
            (Ok(()), Some(path)) => self.save(fit, &path),
            (Ok(()), None) => self.keep_earlier_model(&fit),
            (Err(error), Some(path)) => Err(salvage(fit, error, &path)),
            (Err(error), None) => Err(error),
        }
    }

    fn preparation(&self) -> Preparation {
        Preparation { crop: self.crop, flip: self.flip, no_whitening: self.no_whitening, ..self.columns.preparation() }
    }

    /// Ends a fit that was interrupted before it had a model to set beside the earlier one.
    fn keep_earlier_model(&self, fit: &Fit<'_>) -> Result<()> {
        limit_patience(None);
        note(format_args!("The fit was interrupted in its trials, so the earlier {} is kept.", self.output.display()));
        if self.json { print(outcome(false, fit.trainer().elapsed(), &Summary::default())) } else { Ok(()) }
    }

    /// Saves the model to `path`, and says how its fit went.
    fn save(&self, fit: Fit<'_>, path: &Path) -> Result<()> {
        let (elapsed, draws_path) = (fit.trainer().elapsed(), fit.draws_path(path));
        if fit.has_sites_to_settle() && !AtomicFile::is_stream(path) {
            // That may take longer than an interrupted run is given, so the model is first saved as it stands.
            fit.write(&fit.trainer().try_fitted()?, path)?;
            let shown = path.display();
            limit_patience(Some(format!("The fit was interrupted, and {shown} is unfinished. {HOW_TO_RESUME}")));
        }
        let fitted = fit.save(path)?;
        limit_patience(None);

        let summary = fitted.summary();
        summary.rollback_warning().into_iter().for_each(warn);
        if let Some(extra_jitter) = summary.extra_jitter {
            note(format_args!("Some matrices were nearly singular: {extra_jitter}."));
        }
        let objective = match summary.objective {
            Some(objective) => format!(", objective {objective:.3} a row"),
            None => String::new(),
        };
        let is_set_aside = path != destination(&self.output);
        let (seconds, shown) = (elapsed.as_secs_f64(), if is_set_aside { path } else { &self.output }.display());
        note(format_args!("Took {} step(s) in {seconds:.1} s{objective}. Saved {shown}.", summary.steps));
        if !self.with_rows && fitted.holds_rows() {
            note(where_the_rows_are(path));
        }
        summary.check.iter().flat_map(|check| &check.sentences).for_each(note);
        summary.convergence.iter().flat_map(Convergence::sentences).for_each(note);
        draws_path.as_deref().map(how_to_open_draws).into_iter().for_each(note);
        if summary.is_unfinished && summary.convergence.is_some() {
            note("The sampler was interrupted, and the model holds its draws so far.");
        } else if summary.is_unfinished {
            note(format_args!("The fit was interrupted, and its model is unfinished. {HOW_TO_RESUME}"));
        }
        if is_set_aside {
            note(format_args!("The earlier {} is kept.", self.output.display()));
        }
        if self.json { print(outcome(!summary.is_unfinished, elapsed, summary)) } else { Ok(()) }
    }
}

fn where_the_rows_are(model: &Path) -> String {
    if AtomicFile::is_stream(model) {
        return "Its training rows are left out; --with-rows sends them too.".into();
    }
    format!("Its training rows are in {}, which only you can read. Keep that beside it.", rows_path(model).display())
}

/// What `--json` prints.
fn outcome(is_finished: bool, elapsed: Duration, summary: &Summary) -> serde_json::Value {
    let Summary { steps, objective, check, convergence, .. } = summary;
    let mut all = json!({
        "finished": is_finished, "steps": steps, "seconds": elapsed.as_secs_f64(), "objective": objective, "check": check,
    });
    if let Some(convergence) = convergence {
        all["convergence"] = json!(convergence);
        all["converged"] = convergence.has_converged().into();
    }
    all
}

fn how_to_open_draws(path: &Path) -> String {
    let (shown, quoted) = (path.display(), json!(path.to_string_lossy()));
    format!(
        "The draws are in {shown}. ArviZ 1 opens them with `arviz.from_dict({{group: {{name: numpy.array(draws) \
         for name, draws in named.items()}} for group, named in json.load(open({quoted})).items()}})`."
    )
}
