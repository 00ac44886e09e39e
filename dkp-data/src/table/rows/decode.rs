//! Turns the bytes of a text file into UTF-8, with one encoding for all of it.

use crate::bytes::{self, Bytes, read_up_to};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{self, Cursor, Read};
use std::sync::{Arc, OnceLock};

const PIECE_BYTES: usize = 1 << 16;
/// The bytes from which the encoding is detected.
const EVIDENCE_BYTES: usize = 1 << 20;

/// The file's encoding, once anything has shown it.
pub(super) type Found = Arc<OnceLock<&'static Encoding>>;

/// `start` is the first few bytes of `source`.
pub(super) fn decoded(source: Bytes, start: &[u8], given: Option<&'static Encoding>) -> (Bytes, Found) {
    // UTF-16 with no byte-order mark has a zero beside each Latin letter.
    let unmarked = match start {
        [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    };
    match Encoding::for_bom(start).map(|(encoding, _)| encoding).or(given).or(unmarked) {
        Some(encoding) => (from(encoding, source), Arc::new(encoding.into())),
        None => {
            let found = Found::default();
            (Box::new(Undecided { ascii: Cursor::default(), rest: source, found: found.clone() }), found)
        }
    }
}

/// UTF-8 passes as it is, so that a fault in it can be named with its line.
fn from(encoding: &'static Encoding, source: Bytes) -> Bytes {
    let transcoded = Some(encoding).filter(|&encoding| encoding != UTF_8);
    Box::new(DecodeReaderBytesBuilder::new().encoding(transcoded).utf8_passthru(true).strip_bom(true).build(source))
}

/// ASCII is the same in every encoding that can be detected, so a file streams undecided until it has anything else.
struct Undecided {
    ascii: Cursor<Vec<u8>>,
    rest: Bytes,
    found: Found,
}

impl Read for Undecided {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.found.get().is_none() && self.ascii.position() == self.ascii.get_ref().len() as u64 {
            let piece = read_up_to(&mut self.rest, PIECE_BYTES)?;
            if piece.is_ascii() {
                self.ascii = Cursor::new(piece);
            } else {
                let rest = std::mem::replace(&mut self.rest, Box::new(io::empty()));
                let (evidence, rest) = bytes::peek(Box::new(Cursor::new(piece).chain(rest)), EVIDENCE_BYTES)?;
                let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
                detector.feed(&evidence, evidence.len() < EVIDENCE_BYTES);
                self.rest = from(self.found.get_or_init(|| detector.guess(None, Utf8Detection::Allow)), rest);
            }
        }
        if self.found.get().is_some() { self.rest.read(into) } else { self.ascii.read(into) }
    }
}
