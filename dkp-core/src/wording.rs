//! The parts of a message that each front end says in its own terms.
//!
//! A remedy is a method in Rust and a flag on the command line. So the library writes each one as a [`Phrase`] or an
//! [`option`], in its own terms, and a front end passes a message through [`reword`] before it shows it. That works on
//! text, because warnings are text too, and so are the variants of [`Error`](crate::Error).

use std::fmt;

macro_rules! phrases {
    ($($name:ident = $words:literal,)*) => {
        /// Words that name a setting. It displays as the library's words, of which none contains another's.
        ///
        /// The enum is exhaustive, so that a front end does not compile until it has words for a new one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Phrase {
            $(#[doc = concat!("\"", $words, "\"")] $name,)*
        }

        impl Phrase {
            /// Every phrase.
            pub const ALL: &[Self] = &[$(Self::$name),*];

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
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.words())
    }
}

const BEFORE_OPTION: &str = "the option `";

/// How a message names one of the options of a fit.
pub fn option(name: &str) -> String {
    format!("{BEFORE_OPTION}{name}`")
}

/// `message`, with a front end's words for each [`Phrase`], and its spelling of each [`option`]'s name. It is
/// [`visible`].
pub fn reword(message: &str, words: impl Fn(Phrase) -> &'static str, spelling: impl Fn(&str) -> String) -> String {
    let mut message = visible(message);
    for &phrase in Phrase::ALL {
        message = message.replace(phrase.words(), words(phrase));
    }
    let mut reworded = String::new();
    let mut rest = message.as_str();
    while let Some((before, named)) = rest.split_once(BEFORE_OPTION)
        && let Some((name, after)) = named.split_once('`')
    {
        reworded += before;
        reworded += &spelling(name);
        rest = after;
    }
    reworded + rest
}

/// `text`, with each character that would steer a terminal or reverse a line spelled out, as in `\u202e`. JSON and TOML
/// read that spelling as the character itself. Line feeds and tabs stay.
pub fn visible(text: &str) -> String {
    let mut visible = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            visible += &format!("\\u{:04x}", u32::from(character));
        } else {
            visible.push(character);
        }
    }
    visible
}

/// What the name of each built-in starts with, if it was added after the first release. That leaves the rest of the name
/// free for a plug-in, which may have had it first.
pub const BUILT_IN_PREFIX: &str = "dkp.";

/// A component's name as users write it.
pub fn short_name(name: &str) -> &str {
    name.strip_prefix(BUILT_IN_PREFIX).unwrap_or(name)
}

/// The known name that `wrong` is most like, if it is much like any.
pub fn nearest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 100;
    const LEAST_LIKENESS: f64 = 0.7;
    if wrong.len() >= LONGEST {
        return None;
    }
    let wrong = wrong.to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&wrong, &name.to_lowercase()), name));
    let (likeness, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness > LEAST_LIKENESS).then_some(name)
}

/// " (did you mean `x`?)" with the [`nearest`] name, or nothing.
pub fn did_you_mean<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(wrong, known).map(|name| format!(" (did you mean `{name}`?)")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_phrase_is_reworded_whole_and_nothing_else_is() {
        for &phrase in Phrase::ALL {
            let words = |found| if found == phrase { "right" } else { "wrong" };
            let message = format!("`a`: {phrase}; {} and {}, not `b`", option("c"), option("d"));
            assert_eq!(reword(&message, words, str::to_uppercase), "`a`: right; C and D, not `b`");
        }
    }
}
