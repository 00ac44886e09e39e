//! The library's messages, with a flag wherever they name a setting.

use dkp_models::wording::{Message, Phrase};
use std::fmt::Display;

pub fn with_flags(message: impl Display) -> String {
    Message::of(message).in_terms(words, flag)
}

/// The flag that sets an option.
pub fn flag(option: &str) -> String {
    format!("--{}", option.replace('_', "-"))
}

fn words(phrase: Phrase) -> &'static str {
    match phrase {
        Phrase::SayDecimalMark => "say which with --decimal point or --decimal comma",
        Phrase::CheckDecimalMark => "check --decimal",
        Phrase::SayDateOrder => "say which with --dates day-first or --dates month-first",
        Phrase::CheckDateOrder => "check --dates",
        Phrase::SayHeader => "say which with --header yes or --header no",
        Phrase::SkipSettlesTitles => "--skip settles that",
        Phrase::ChooseSheet => "--sheet chooses another",
        Phrase::ChooseMember => "name the one to read with --sheet",
        Phrase::NameSequence => "--sequence reads one as text",
        Phrase::SayEncoding => "name its encoding with --encoding",
        Phrase::TargetMayBeClasses => "use --likelihood categorical, or ordinal if they have an order",
        Phrase::NameTarget => "with --target COLUMN",
        Phrase::IgnoreColumn => "leave the column out with --ignore",
        Phrase::IgnoreOrCategorise => "give the column to --ignore or --categorical",
        Phrase::MakeTargetAClass => "use --likelihood categorical",
        Phrase::MakeCategorical => "name it in --categorical",
        Phrase::KeepIdentifier => "--features keeps one",
        Phrase::NameFeatures => "name those to use with --features",
        Phrase::GiveLevels => "name them all from the lowest, as in --levels poor,fair,good",
        Phrase::GiveOffsets => "add that column",
        Phrase::GiveLabels => "give --labels FILE",
        Phrase::GiveAsLabels => "give it with --labels",
        Phrase::LeaveOutLabels => "leave out --labels",
        Phrase::ImageSettings => "--crop, --flip and --no-whitening",
        Phrase::GiveEdges => "give its edges with --edges FILE --id COLUMN",
        Phrase::LeaveOutEdges => "leave out --edges",
        Phrase::WithNoEdges => "with no --edges",
        Phrase::TheEdges => "--edges",
        Phrase::GiveOneInducingCount => "give --inducing one number",
        Phrase::OptionsDiffer => "the flags differ",
        Phrase::KeepExactMembers => "keep the others alone, with --exact-members",
        Phrase::NameGraphs => "say which graph each row is in with --graph-id COLUMN",
    }
}
