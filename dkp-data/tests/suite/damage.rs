//! Every reader of data, on files that are cut short, have a bit flipped, or claim more than they hold.
//! Each must give a clear error or a right result, and never panic or take much memory.

use crate::image_files::pixels;
use dkp_models::prelude::*;
use dkp_test_support::{
    Damage, MOST_BYTES, assert_error, damages, gzipped, idx, npy, picture, read, seeded, write, xlsx,
};
use proptest::prelude::*;

const TABLE: &str = "A title\nsite;\"day, local\";dose;y\nnorth;31.01.2024;1,5;10\nsouth;01.02.2024;;20\n# a note\nnorth;02.02.2024;1.234,5;30\n";

fn numbers(bytes: &[u8]) -> dkp_models::Result<Array2<f64>> {
    read(bytes, "2").map(|data| data.x().to_owned())
}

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
    });
    assert!(allocated.bytes_max < MOST_BYTES);
}
