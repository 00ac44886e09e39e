//! The remedies that each front end says in its own terms.

use serde::{Deserialize, Serialize};

macro_rules! phrases {
    ($($name:ident = $words:literal,)*) => {
        /// Words that name a setting. It displays as the library's words.
        ///
        /// The enum is exhaustive, so that a front end does not compile until it has words for a new one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Phrase {
            $(#[doc = concat!("\"", $words, "\"")] $name,)*
        }

        impl Phrase {
            /// The library's own words.
            pub fn words(self) -> &'static str {
                match self {
                    $(Self::$name => $words,)*
                }
            }
        }
    };
}

phrases! {
    SayDecimalMark = "say which with `Format::decimal_comma`",
    CheckDecimalMark = "check `Format::decimal_comma`",
    SayDateOrder = "say which with `Format::day_first`",
    CheckDateOrder = "check `Format::day_first`",
    SayHeader = "say which with `Format::header`",
    SkipSettlesTitles = "`Format::skip` settles that",
    ChooseSheet = "`Format::sheet` chooses another",
    ChooseMember = "name the one to read with `Format::sheet`",
    SayEncoding = "name its encoding with `Format::encoding`",
    TargetMayBeClasses = "`Columns::classes` makes them so",
    NameTarget = "with `Columns::targets`",
    IgnoreColumn = "leave the column out with `Columns::ignore`",
    IgnoreOrCategorise = "give the column to `Columns::ignore` or `Columns::categorical`",
    MakeTargetAClass = "use `Columns::classes`",
    MakeCategorical = "name it in `Columns::categorical`",
    KeepIdentifier = "`Columns::features` keeps one",
    NameFeatures = "name those to use with `Columns::features`",
    NameSequence = "`Columns::sequence` reads one as text",
    GiveLevels = "name them all from the lowest, with `Ordinal::levels`",
    GiveOffsets = "give the offsets to `predict_with`",
    GiveLabels = "give `Images::open` a file of labels",
    GiveAsLabels = "give it to `Images::open` as the labels",
    LeaveOutLabels = "give `Images::open` no file of labels",
    ImageSettings = "crops, flips and whitening",
    GiveEdges = "give its edges and the column of node ids",
    LeaveOutEdges = "leave out the graph's edges",
    WithNoEdges = "with no edges in the data",
    TheEdges = "the edges in the data",
    GiveOneInducingCount = "set `inducing` in place of `stages`",
    OptionsDiffer = "these fit options differ",
    KeepExactMembers = "keep the others alone, with `Fitted::only_exact_members`",
    NameGraphs = "say which graph each row is in",
}
