//! IDX files of bytes: two zeros, the type 8, the rank, big-endian sizes, then the values.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use ddpipe_plugin::prelude::*;
use flate2::bufread::MultiGzDecoder;

use crate::files::{self, bad, is_web_page};

const MAX_BYTES: u64 = 1 << 32;

/// A file whose header has been read.
struct IdxFile<'a> {
    path: &'a Path,
    shape: Vec<usize>,
    contents: Box<dyn Read>,
}

fn damaged(path: &Path, error: io::Error) -> Error {
    bad(path, format!("is damaged or cut short ({error})"))
}

impl<'a> IdxFile<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        let mut file = BufReader::with_capacity(1 << 18, files::open(path, MAX_BYTES)?);
        let start = file.fill_buf().map_err(|error| files::unreadable(path, error))?;
        if is_web_page(start) {
            return Err(bad(path, "is a web page, not an IDX file; download it again"));
        }
        let mut contents: Box<dyn Read> = match start.starts_with(b"\x1f\x8b") {
            true => Box::new(MultiGzDecoder::new(file)),
            false => Box::new(file),
        };
        let mut word = || {
            let mut word = [0; 4];
            contents.read_exact(&mut word).map(|()| word).map_err(|error| damaged(path, error))
        };
        let rank = match word()? {
            [0, 0, 8, rank] => rank,
            [0, 0, 9..=14, _] => {
                return Err(bad(path, "holds numbers other than unsigned bytes; try `npz`"));
            }
            _ => return Err(bad(path, "isn't an IDX file")),
        };
        let sizes = (0..rank).map(|_| Ok(u32::from_be_bytes(word()?) as usize));
        let shape = sizes.collect::<Result<Vec<_>>>()?;
        match Shape::single(shape.clone()).elements() as u64 {
            0 => Err(bad(path, format!("is empty: its shape is {shape:?}"))),
            1..MAX_BYTES => Ok(Self { path, shape, contents }),
            _ => Err(bad(path, format!("unpacks to more than the limit of {MAX_BYTES} bytes"))),
        }
    }

    fn read(self) -> Result<Vec<u8>> {
        let (mut bytes, length) = (Vec::new(), self.shape.iter().product::<usize>());
        // Reading past the end has gzip verify its checksum.
        let read = self.contents.take(length as u64 + 1).read_to_end(&mut bytes);
        match read.map_err(|error| damaged(self.path, error))? == length {
            true => Ok(bytes),
            false => Err(bad(self.path, "is cut short, or longer than its header states")),
        }
    }

    fn misshapen(&self, expected: &str) -> Error {
        bad(self.path, format!("has the shape {:?}, so it doesn't hold {expected}", self.shape))
    }
}

/// A split, and the number of classes that its labels imply. `keys` are blamed for the two files.
pub fn split([images, labels]: [&Path; 2], keys: [&str; 2], host: &dyn Host) -> Result<(Split, usize)> {
    let inputs = read_inputs(images, host).map_err(|error| error.at(keys[0]))?;
    let labels = read_labels(labels, inputs.shape[0]).map_err(|error| error.at(keys[1]))?;
    let classes = labels.iter().max().map_or(0, |&largest| largest as usize + 1);
    Ok((Split { inputs, rows: None, targets: Array::new(host, [labels.len()], &labels) }, classes))
}

fn read_inputs(path: &Path, host: &dyn Host) -> Result<Array> {
    let file = IdxFile::open(path)?;
    let shape = match file.shape[..] {
        [count, features] => vec![count, features],
        [count, height, width] => vec![count, 1, height, width],
        _ => return Err(file.misshapen("images")),
    };
    if host.checking() {
        return Ok(Array::outline(Dtype::U8, shape));
    }
    Ok(Array::new(host, shape, &file.read()?))
}

fn read_labels(path: &Path, images: usize) -> Result<Vec<u32>> {
    let file = IdxFile::open(path)?;
    if file.shape != [images] {
        return Err(file.misshapen(&format!("a label for each of {images} images")));
    }
    Ok(file.read()?.into_iter().map(u32::from).collect())
}
