//! The `dkp` command line, as a function.
//!
//! Call [`main`] from a program that defines components of its own, and you have the same command line, in which specs,
//! model files and flags such as `--kernel` can name those components.

#![warn(unnameable_types)]

mod cells;
mod commands;
mod flags;
mod output;
mod profile;
mod sheet;
mod signals;
mod training;
mod wording;

use clap::{CommandFactory, Parser, Subcommand};
use commands::{
    benchmark, check, compare, condition, demo, effects, embed, evaluate, fit, inspect, parameters, predict, rank,
    report, sample, spec, suggest,
};
use dkp_models::prelude::Error;
#[doc(hidden)]
pub use report::{Extras, campaign_page, report_page};
use std::ffi::OsString;
use std::process::ExitCode;

/// Calibrated predictions from a table, with deep kernel processes and deep kernel machines.
#[derive(Parser)]
#[command(name = "dkp", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  dkp demo
  dkp fit train.csv --target strength -o model.dkp
  dkp predict model.dkp new.csv -o predictions.csv
  dkp evaluate model.dkp test.csv
  dkp report model.dkp test.csv -o report.html
  dkp suggest model.dkp --maximise --count 5
  dkp suggest --space space.toml --runs runs.xlsx --count 5";

#[derive(Subcommand)]
enum Command {
    /// Fit a simulated table with and without a hidden layer, and compare with a sparse GP
    Demo(demo::Args),
    /// Fit a model to a table, to images or to a graph, and save it
    Fit(fit::Args),
    /// Predict each row of a table, with an interval or class probabilities
    Predict(predict::Args),
    /// Score a model on a table that has the true targets
    Evaluate(evaluate::Args),
    /// Write a web page that shows how good a model is, and what it has learned
    Report(report::Args),
    /// Cross-validate presets beside a linear model and a shallow GP, and say which to use
    Compare(compare::Args),
    /// Rank fitted models by the density that each gives to rows that it has not seen
    Rank(rank::Args),
    /// Give a model further rows, with no training
    Condition(condition::Args),
    /// Summarise each parameter, with its interval
    Parameters(parameters::Args),
    /// List each group's intercept and slopes
    Effects(effects::Args),
    /// Find a few latent inputs for each row of a table with no target, and fill its missing cells
    Embed(embed::Args),
    /// Choose the next experiments: in a space, from a table of candidates, or from the training ranges
    Suggest(suggest::Args),
    /// Draw the latent function, or the target, jointly at the rows of a table
    Sample(sample::Args),
    /// Print a model's spec, to edit and pass to `fit --spec`
    Spec(spec::Args),
    /// Show what a model file holds
    Inspect(inspect::Args),
    /// Compare a device's results with the CPU's, on every op and on a step of each preset
    Check(check::Args),
    /// Reproduce published results, or time a training step
    #[command(subcommand)]
    Benchmark(benchmark::Command),
    /// Print a script that completes dkp's commands and flags in a shell
    #[command(after_help = "Examples:\n  source <(dkp completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    run(std::env::args_os())
}

/// Runs a command line, whose first word is the program's name.
///
/// Results go to standard output, and progress, warnings and errors to standard error. The exit code is 0 on success,
/// 2 for a command line that cannot be parsed, 130 for a fit that was interrupted, and 1 for any other failure.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    ExitCode::from(status(arguments))
}

/// [`run`], with its exit code as a number.
#[doc(hidden)]
pub fn status(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let command = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli.command,
        Err(error) => {
            drop(error.print());
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
    let result = match command {
        Command::Demo(args) => args.run(),
        Command::Fit(args) => args.run(),
        Command::Predict(args) => args.run(),
        Command::Evaluate(args) => args.run(),
        Command::Report(args) => args.run(),
        Command::Compare(args) => args.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "dkp", &mut script);
            output::print(String::from_utf8_lossy(&script).trim_end())
        }
        Command::Rank(args) => args.run(),
        Command::Condition(args) => args.run(),
        Command::Parameters(args) => args.run(),
        Command::Effects(args) => args.run(),
        Command::Embed(args) => args.run(),
        Command::Suggest(args) => args.run(),
        Command::Sample(args) => args.run(),
        Command::Spec(args) => args.run(),
        Command::Inspect(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Benchmark(command) => command.run(),
    };
    match result {
        // The reader, such as `head`, has all that it wants.
        Err(Error::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::BrokenPipe => 0,
        Err(error) => {
            output::note(format_args!("error: {error}"));
            1
        }
        Ok(()) if signals::was_interrupted() => signals::INTERRUPTED,
        Ok(()) => 0,
    }
}
