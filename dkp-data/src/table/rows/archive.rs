//! Zip archives: a workbook, NumPy's .npz, or a table that was zipped.

use super::{Fault, Format, Rows, npy, open_unpacked, workbook};
use crate::bytes::{Bytes, Source, spooled};
use crate::table::listed;
use dkp_core::message;
use dkp_core::wording::Phrase;
use std::fs::File;
use std::io::Read;
use zip::ZipArchive;

pub(super) const MAGIC: &[u8] = b"PK\x03\x04";
/// A member is unpacked to a temporary file, which must not fill the disk.
const MAX_BYTES: u64 = 1 << 34;
const MAX_ARRAYS: usize = 200;

pub(super) fn open(file: File, format: &Format) -> Result<Box<dyn Rows>, Fault> {
    let mut archive = ZipArchive::new(file).map_err(damaged)?;
    let mut names = Vec::new();
    for index in 0..archive.len() {
        names.push(archive.by_index_raw(index).map_err(damaged)?.name().map_err(damaged)?.into_owned());
    }
    if names.iter().any(|name| name.starts_with("xl/") || name == "content.xml") {
        return workbook::open(archive.into_inner(), format);
    }
    let is_clutter =
        |name: &str| name.ends_with('/') || name.split('/').any(|part| part.starts_with('.') || part == "__MACOSX");
    names.retain(|name| !is_clutter(name));
    if let Some(wanted) = &format.sheet {
        let chosen = names.iter().position(|name| name == wanted || name.strip_suffix(".npy") == Some(wanted));
        let missing = || Fault::File(message!("it holds no `{wanted}`, only {}", listed(&names, 20)));
        names = vec![names[chosen.ok_or_else(missing)?].clone()];
    }

    let mut room = MAX_BYTES;
    let mut unpack = |name: &str| -> Result<Source, Fault> {
        let member = archive.by_name(name).map_err(damaged)?;
        let size = member.size();
        room = room
            .checked_sub(size)
            .ok_or_else(|| Fault::File("a zip archive is at most 17 GB, unpacked; unpack it".into()))?;
        Ok(Source::of_file(spooled(&mut member.take(size + 1))?)?)
    };
    match &names[..] {
        [name] => open_unpacked(unpack(name)?, format),
        [_, ..] if names.len() <= MAX_ARRAYS && names.iter().all(|name| name.ends_with(".npy")) => {
            let array = |name: &String| Ok((name.trim_end_matches(".npy").to_owned(), unpack(name)?.bytes));
            let arrays: Result<Vec<(String, Bytes)>, Fault> = names.iter().map(array).collect();
            Ok(Box::new(npy::Arrays::side_by_side(arrays?)?))
        }
        [] => Err(Fault::File("this zip archive holds no table".into())),
        _ => Err(Fault::File(message!("this zip archive holds {}; {}", listed(&names, 8), Phrase::ChooseMember))),
    }
}

fn damaged<Cause>(_: Cause) -> Fault {
    Fault::File("this workbook or zip archive is damaged or locked; save it again as xlsx or CSV".into())
}
