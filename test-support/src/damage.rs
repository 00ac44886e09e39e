//! Harm to a file's bytes, for property tests of its reader.

use proptest::prelude::*;
use proptest::sample::Index;

/// The most memory that a reader may take for a small, damaged file.
pub const MOST_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub enum Damage {
    Cut(Index),
    Flip(Index, u8),
    /// Four bytes become a huge count, in binary or in digits.
    Inflate(Index, &'static [u8]),
}

pub fn damages() -> impl Strategy<Value = Damage> {
    let huge =
        prop::sample::select(vec![&b"\x7f\xff\xff\xff"[..], b"\xff\xff\xff\x7f", b"99999999999999999999", b"9999999"]);
    prop_oneof![
        any::<Index>().prop_map(Damage::Cut),
        (any::<Index>(), 0..8_u8).prop_map(|(at, bit)| Damage::Flip(at, bit)),
        (any::<Index>(), huge).prop_map(|(at, huge)| Damage::Inflate(at, huge)),
    ]
}

impl Damage {
    /// Gives what `reader` makes of the damaged bytes, once it has checked the memory taken and the form of any error.
    pub fn try_on<T>(&self, bytes: &[u8], reader: impl Fn(&[u8]) -> dkp_models::Result<T>) -> Option<T> {
        let mut bytes = bytes.to_vec();
        let length = bytes.len();
        match *self {
            Self::Cut(at) => bytes.truncate(at.index(length)),
            Self::Flip(at, bit) => bytes[at.index(length)] ^= 1 << bit,
            Self::Inflate(at, huge) => {
                let start = at.index(length - 4);
                bytes.splice(start..start + 4, huge.iter().copied());
            }
        }
        let mut result = None;
        let taken = allocation_counter::measure(|| result = Some(reader(&bytes))).bytes_max;
        assert!(taken < MOST_BYTES, "{taken} bytes");
        let result = result?;
        if let Err(error) = &result {
            let message = error.to_string();
            assert!(message.len() > 10 && !message.contains('\n'), "{message}");
        }
        result.ok()
    }
}
