//! Opens sources of bytes, whether or not they are gzipped.

use dkp_core::{Error, Result};
use flate2::bufread::GzDecoder;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;

pub(crate) type Bytes = Box<dyn Read + Send>;

const GZIP: [u8; 2] = [0x1f, 0x8b];

/// Bytes that are read in order, with the file that holds exactly them, if there is one.
pub(crate) struct Source {
    pub bytes: Bytes,
    file: Option<File>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        File::open(path).and_then(Self::of_file).map_err(|cause| Error::reading(path, cause))
    }

    pub fn of_file(file: File) -> io::Result<Self> {
        let again = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
        Self::unzipped(Box::new(file), again)
    }

    pub fn of_stream(bytes: Bytes) -> io::Result<Self> {
        Self::unzipped(bytes, None)
    }

    fn unzipped(bytes: Bytes, file: Option<File>) -> io::Result<Self> {
        let (start, bytes) = peek(bytes, GZIP.len())?;
        Ok(match start == GZIP {
            true => Self { bytes: Box::new(Members(Some(GzDecoder::new(BufReader::new(bytes))))), file: None },
            false => Self { bytes, file },
        })
    }

    /// Up to `count` bytes from the start, which stay in the source.
    pub fn peek(self, count: usize) -> io::Result<(Vec<u8>, Self)> {
        peek(self.bytes, count).map(|(start, bytes)| (start, Self { bytes, file: self.file }))
    }

    /// For a format that is read out of order. A stream is first copied to a temporary file.
    pub fn into_file(mut self) -> io::Result<File> {
        let mut file = match self.file {
            Some(file) => file,
            None => spooled(&mut self.bytes)?,
        };
        file.rewind().map(|()| file)
    }
}

/// A temporary file with these bytes, open at its start.
pub(crate) fn spooled(bytes: &mut impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(bytes, &mut file)?;
    file.rewind().map(|()| file)
}

pub(crate) fn open(path: &Path) -> Result<Bytes> {
    Ok(Source::open(path)?.bytes)
}

/// The members of a gzip file in turn. Tapes and some tools pad them with zeros, which flate2's own reader refuses.
struct Members(Option<GzDecoder<BufReader<Bytes>>>);

impl Read for Members {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(into)?;
            if count > 0 || into.is_empty() {
                return Ok(count);
            }
            let rest = member.get_mut();
            while rest.fill_buf()?.first() == Some(&0) {
                rest.consume(1);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Up to `count` bytes from the start, and the source with them still in it.
pub(crate) fn peek(mut source: Bytes, count: usize) -> io::Result<(Vec<u8>, Bytes)> {
    let start = read_up_to(&mut source, count)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(source))))
}

/// Memory grows only with what is really there, so `count` may come from an untrusted header.
pub(crate) fn read_up_to(source: &mut impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(count as u64).read_to_end(&mut bytes).map(|_| bytes)
}
