//! One file of the store: a header, then sections that each have a length and a checksum.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use blake3::Hash;

pub const HEADER: &[u8; 8] = b"ddpipe1\n";
/// How the names of files that are still being written start.
pub const UNFINISHED: &str = ".ddpipe-unfinished-";

/// Writes a file that has either its old contents or all of the new, whenever it is read.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let folder = path.with_file_name(".");
    fs::create_dir_all(path.with_file_name(""))?;
    // Unlike a plain temporary file, this takes the user's usual permissions.
    let mut file = tempfile::Builder::new().prefix(UNFINISHED).make_in(folder, |path| File::create_new(path))?;
    let mut buffer = BufWriter::new(file.as_file_mut());
    write(&mut buffer)?;
    buffer.into_inner()?;
    file.persist(path)?;
    Ok(())
}

/// Keyed, so that a file under the wrong name counts as damaged.
fn checksum(key: &Hash, section: &[u8]) -> Hash {
    blake3::keyed_hash(key.as_bytes(), section)
}

pub fn write(path: &Path, key: &Hash, sections: &[&[u8]]) -> io::Result<()> {
    write_atomically(path, |file| {
        file.write_all(HEADER)?;
        for section in sections {
            file.write_all(&(section.len() as u64).to_le_bytes())?;
            file.write_all(checksum(key, section).as_bytes())?;
            file.write_all(section)?;
        }
        Ok(())
    })
}

/// Reads the first `count` sections.
pub fn read(file: &File, key: &Hash, count: usize) -> io::Result<Vec<Vec<u8>>> {
    let damaged = |why| io::Error::new(io::ErrorKind::InvalidData, why);
    let size = file.metadata()?.len();
    let mut file = BufReader::new(file);
    if take(&mut file)? != *HEADER {
        return Err(damaged("its header is wrong"));
    }
    let section = |_| {
        let (length, expected) = (u64::from_le_bytes(take(&mut file)?), take::<32>(&mut file)?);
        let mut section = vec![0; length.min(size) as usize];
        file.read_exact(&mut section)?;
        if checksum(key, &section) == expected { Ok(section) } else { Err(damaged("its checksum is wrong")) }
    };
    (0..count).map(section).collect()
}

pub fn take<const N: usize>(file: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
