//! Every reader, on files that are cut short, have a bit flipped, or claim more than they hold. Each must give a clear
//! error or a right result, and never panic or take much memory.

use crate::image_files::pixels;
use crate::samples::{gzipped, idx, npy, picture, write, xlsx};
use crate::support::{assert_error, quick_fit, read, regression, seeded, small};
use dkp_models::prelude::*;
use proptest::prelude::*;
use proptest::sample::Index;
use std::sync::LazyLock;

const MOST_BYTES: u64 = 64 << 20;
const TABLE: &str = "A title\nsite;\"day, local\";dose;y\nnorth;31.01.2024;1,5;10\nsouth;01.02.2024;;20\n# a note\nnorth;02.02.2024;1.234,5;30\n";

#[derive(Clone, Debug)]
enum Damage {
    Cut(Index),
    Flip(Index, u8),
    /// Four bytes become a huge count, in binary or in digits.
    Inflate(Index, &'static [u8]),
}

fn damages() -> impl Strategy<Value = Damage> {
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
    fn try_on<T>(&self, bytes: &[u8], reader: impl Fn(&[u8]) -> dkp_models::Result<T>) -> Option<T> {
        let mut bytes = bytes.to_vec();
        let length = bytes.len();
        match *self {
            Self::Cut(at) => bytes.truncate(at.index(length)),
            Self::Flip(at, bit) => bytes[at.index(length)] ^= 1 << bit,
            Self::Inflate(at, huge) => {
                drop(bytes.splice(at.index(length - 4)..at.index(length - 4) + 4, huge.iter().copied()))
            }
        }
        let mut result = None;
        let taken = allocation_counter::measure(|| result = Some(reader(&bytes))).bytes_max;
        assert!(taken < MOST_BYTES, "{taken} bytes");
        result?
            .inspect_err(|error| assert!(error.to_string().len() > 10 && !error.to_string().contains('\n'), "{error}"))
            .ok()
    }
}

fn numbers(bytes: &[u8]) -> dkp_models::Result<Array2<f64>> {
    read(bytes, "2").map(|data| data.x().to_owned())
}

static FILES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let data = regression(8, 1);
    let checkpoint = Vi::new().trainer(&small(Family::Gp).inducing(2).build().unwrap(), &data).unwrap().checkpoint();
    [quick_fit(small(Family::Dwp).inducing(2), &data, 2).to_bytes().unwrap(), checkpoint.to_bytes().unwrap()]
});

proptest! {
    #![proptest_config(seeded(400))]

    /// Text and .npy have no checksum, so damage can make another good table, which must then be finite.
    #[test]
    fn tables(damage in damages()) {
        let utf16 = Vec::from_iter(format!("\u{feff}{TABLE}").encode_utf16().flat_map(u16::to_le_bytes));
        let values = || (0..6).flat_map(|value| f64::from(value).to_le_bytes());
        for bytes in [TABLE.into(), utf16, npy("<f8", "False", "(3, 2)", values()), npy("<f8", "True", "(3, 2)", values())] {
            let found = damage.try_on(&bytes, |bytes| read(bytes, "y").or_else(|_| read(bytes, "2")));
            prop_assert!(found.is_none_or(|data| data.x().iter().all(|x| x.is_finite()) && data.rows() <= 6));
        }
        for bytes in [gzipped(b"a,y\n1,2\n3,4\n5,6\n"), xlsx(&[("Data", "a,y\n1,2\n3,4\n5,6")])] {
            prop_assert!(damage.try_on(&bytes, numbers).is_none_or(|x| x == array![[1.0], [3.0], [5.0]]));
        }
    }

    /// A sheet whose XML is damaged inside a sound archive.
    #[test]
    fn sheets(damage in damages()) {
        let found = damage.try_on(b"a,y\n1,2\n@45000,4\n5,6", |cells| numbers(&xlsx(&[("Data", &String::from_utf8_lossy(cells))])));
        prop_assert!(found.is_none_or(|x| x.iter().all(|x| x.is_finite())));
    }

    #[test]
    fn specs(damage in damages()) {
        let folder = tempfile::tempdir().unwrap();
        let images = r#"{"input": {"type": "patches", "inducing": 1000, "side": 3, "stride": 1}, "layers": [{"type": "average-pool"}],
            "output": {"kernel": {"type": "linear"}, "readout": {"type": "sparse-gaussian"}}, "likelihood": {"type": "categorical"}}"#;
        for text in [include_str!("../fixtures/spec-v1.toml"), images] {
            let found = damage.try_on(text.as_bytes(), |bytes| Model::load_spec(write(&folder, "spec", bytes)));
            prop_assert!(found.is_none_or(|model| Model::from_toml(&model.to_toml().unwrap()).unwrap() == model));
        }
    }

    #[test]
    fn models_and_checkpoints(damage in damages()) {
        let [model, checkpoint] = &*FILES;
        prop_assert!(damage.try_on(model, Fitted::from_bytes).is_none_or(|found| found.to_bytes().unwrap() == *model));
        prop_assert!(damage.try_on(checkpoint, Checkpoint::from_bytes).is_none_or(|found| found.to_bytes().unwrap() == *checkpoint));
    }

    #[test]
    fn images(damage in damages()) {
        let folder = tempfile::tempdir().unwrap();
        let shade = |y, x| [(y * 30) as u8, (x * 30) as u8, 7];
        for (name, bytes, has_checksum) in [
            ("idx", idx(&[2, 3, 3], 0..18), false),
            ("idx.gz", gzipped(&idx(&[2, 3, 3], 0..18)), true),
            ("batch.bin", vec![3; 3073], false),
            ("a.png", picture(8, image::ImageFormat::Png, shade), true),
            ("a.jpg", picture(8, image::ImageFormat::Jpeg, shade), false),
        ] {
            let open = |bytes: &[u8]| Images::open(write(&folder, name, bytes), None).map(|images| pixels(&images));
            let (whole, found) = (open(&bytes).unwrap(), damage.try_on(&bytes, open));
            prop_assert!(found.is_none_or(|found| found == whole || !(has_checksum || matches!(damage, Damage::Cut(_)))), "{name}");
        }
    }

    #[test]
    fn edges(damage in damages()) {
        let (folder, ids) = (tempfile::tempdir().unwrap(), ["10", "11", "12"].map(String::from));
        let found = damage.try_on(b"from,to\n10,11\n11,12\n12,12\n", |bytes| Format::new().edges(write(&folder, "edges", bytes), &ids));
        prop_assert!(found.is_none_or(|graph| graph.nodes() == 3 && graph.edges() <= 3));
    }
}

#[test]
fn sizes_that_a_file_only_claims_take_no_memory() {
    let folder = tempfile::tempdir().unwrap();
    let allocated = allocation_counter::measure(|| {
        assert_error(Images::open(write(&folder, "a", idx(&[8_000_000, 32, 32], [])), None), &["item 1 of 8000000"]);
        assert_error(Images::open(write(&folder, "b", idx(&[u32::MAX; 3], [])), None), &["at most"]);
        assert_error(read(npy("<f8", "False", "(999999999999, 2)", []), "2"), &["not as long"]);
        assert_error(read(npy("<f8", "True", "(99999999, 2)", []), "2"), &["not as long"]);
        assert_error(Model::load_spec(write(&folder, "c", vec![b' '; 5 << 20])), &["4 MB"]);
        assert_error(Fitted::from_bytes(&[u64::MAX.to_le_bytes(), [b'{'; 8]].concat()), &["damaged"]);
    });
    assert!(allocated.bytes_max < MOST_BYTES);
}
