//! The words of messages.
//!
//! A remedy is a method in Rust and a flag on the command line. So a [`Message`] holds each one as a [`Phrase`] or an
//! [`option`], for a front end to say in its own terms. [`message!`](crate::message) shows how to write one.

mod message;
mod numbers;
mod phrase;

pub use message::{Message, Part, option};
pub use numbers::{abridged, rounded};
pub use phrase::Phrase;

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
