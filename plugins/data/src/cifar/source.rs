//! Finds a data set's files in an archive or a folder.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use ddpipe_plugin::Result;
use flate2::bufread::MultiGzDecoder;

use super::batch::Images;
use super::{CIFAR_10, CIFAR_100, Variant};
use crate::files::{self, bad, is_web_page, unreadable};

/// Five times the real data sets, unpacked.
const MAX_BYTES: u64 = 1 << 30;
const ENDINGS: [&str; 2] = [".bin", ""];

pub struct Source<'a> {
    path: PathBuf,
    variant: &'a Variant,
    form: Form,
}

enum Form {
    Files(Vec<PathBuf>),
    Archive { compressed: bool },
}

impl Variant {
    /// The place of a file among the batches, if it is one.
    fn batch(&self, name: &str) -> Option<usize> {
        self.batches.iter().position(|&batch| batch == name.strip_suffix(".bin").unwrap_or(name))
    }

    /// The batches in `folder` or in a subfolder with an official name, if the first is there.
    fn files(&self, folder: &Path) -> Option<Vec<PathBuf>> {
        let subfolders = ["batches-bin", "batches-py", "binary", "python"].map(|end| format!("{}-{end}", self.stem));
        let folders = [folder.to_owned()].into_iter().chain(subfolders.map(|name| folder.join(name)));
        let mut choices = folders.flat_map(|folder| {
            ENDINGS.map(|ending| self.batches.iter().map(|batch| folder.join(format!("{batch}{ending}"))).collect())
        });
        choices.find(|files: &Vec<PathBuf>| files[0].is_file())
    }

    fn other(&self) -> &'static Self {
        if self.classes == CIFAR_10.classes { &CIFAR_100 } else { &CIFAR_10 }
    }

    fn absent(&self, batch: usize, holds_other: bool) -> String {
        match holds_other {
            true => format!("holds {}, not {}", self.other().title, self.title),
            false => format!("doesn't hold {}: it has no {name}.bin or {name}", self.title, name = self.batches[batch]),
        }
    }
}

impl<'a> Source<'a> {
    /// Reports what can be seen to be wrong without unpacking anything.
    pub fn open(path: PathBuf, variant: &'a Variant) -> Result<Self> {
        let metadata = fs::metadata(&path).map_err(|error| unreadable(&path, error))?;
        if metadata.is_dir() {
            let absent = || bad(&path, variant.absent(0, variant.other().files(&path).is_some()));
            let files = variant.files(&path).ok_or_else(absent)?;
            for file in &files {
                files::open(file, MAX_BYTES)?;
            }
            return Ok(Self { path, variant, form: Form::Files(files) });
        }
        let mut start = Vec::new();
        if metadata.is_file() {
            let read = File::open(&path).and_then(|file| file.take(512).read_to_end(&mut start));
            read.map_err(|error| unreadable(&path, error))?;
        }
        // Some browsers take the gzip layer off.
        let compressed = start.starts_with(b"\x1f\x8b");
        if compressed || start.get(257..262) == Some(b"ustar") {
            Ok(Self { path, variant, form: Form::Archive { compressed } })
        } else if is_web_page(&start) {
            Err(bad(&path, "is a web page, not an archive; download it again"))
        } else {
            Err(bad(&path, format!("is neither a .tar.gz archive of {} nor its unpacked folder", variant.title)))
        }
    }

    /// The training and the test images.
    pub fn read(&self) -> Result<[Images; 2]> {
        let mut batches = match &self.form {
            Form::Files(files) => files.iter().map(|file| self.read_file(file)).collect::<Result<_>>()?,
            Form::Archive { compressed } => self.read_archive(*compressed)?,
        };
        let test = batches.pop().unwrap_or_default();
        Ok([batches.into_iter().reduce(Images::join).unwrap_or_default(), test])
    }

    fn read_file(&self, file: &Path) -> Result<Images> {
        let contents = fs::read(file).map_err(|error| unreadable(file, error))?;
        Images::parse(&file.to_string_lossy(), contents, self.variant).map_err(|cause| bad(file, cause))
    }

    fn read_archive(&self, compressed: bool) -> Result<Vec<Images>> {
        let (path, variant) = (&self.path, self.variant);
        let file = BufReader::with_capacity(1 << 18, File::open(path).map_err(|error| unreadable(path, error))?);
        let mut stream = match compressed {
            true => Box::new(MultiGzDecoder::new(file)) as Box<dyn Read>,
            false => Box::new(file),
        }
        .take(MAX_BYTES);
        let unpacked = unpack(&mut stream, variant);
        if stream.limit() == 0 {
            return Err(bad(path, format!("unpacks to more than the limit of {MAX_BYTES} bytes")));
        }
        let Unpacked { members, holds_other } = unpacked.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => bad(path, "is cut short; download it again"),
            // tar's own messages quote the bytes at fault.
            _ => bad(path, "is damaged, cut short or not a tar archive; download it again"),
        })?;
        let parse = |(batch, member): (usize, Option<Member>)| {
            let (name, contents) = member.ok_or_else(|| bad(path, variant.absent(batch, holds_other)))?;
            Images::parse(&name, contents, variant)
                .map_err(|cause| bad(path, format!("has a file {name} that {cause}")))
        };
        members.into_iter().enumerate().map(parse).collect()
    }
}

/// A file's name and contents.
type Member = (String, Vec<u8>);

struct Unpacked {
    /// One for each of the variant's batches.
    members: Vec<Option<Member>>,
    holds_other: bool,
}

fn unpack(mut stream: impl Read, variant: &Variant) -> io::Result<Unpacked> {
    let mut unpacked = Unpacked { members: vec![None; variant.batches.len()], holds_other: false };
    for entry in tar::Archive::new(&mut stream).entries()? {
        let mut entry = entry?;
        if !entry.header().entry_type().is_file() {
            continue;
        }
        let name = entry.path()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
        unpacked.holds_other |= variant.other().batch(&name).is_some();
        if let Some(batch) = variant.batch(&name) {
            let mut contents = vec![0; entry.size().min(MAX_BYTES) as usize];
            entry.read_exact(&mut contents)?;
            unpacked.members[batch] = Some((name, contents));
        }
    }
    // gzip's checksum comes last.
    io::copy(&mut stream, &mut io::sink())?;
    Ok(unpacked)
}
