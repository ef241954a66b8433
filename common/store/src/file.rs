//! One version of a file, which can be read again and again.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::cursor::count_read;
use crate::disk::{Disk, Stamp};
use crate::remote::{Bucket, Object, version_of};
use crate::{Allowed, Cursor, Location, Url, changed};

/// What another process needs to open the same version of a file. It holds no credential.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileRef {
    /// Absolute.
    pub location: Location,
    /// In bytes.
    pub size: u64,
    /// An object's ETag, or when a local file was last written.
    pub version: String,
}

/// A file as it was when it was opened. Any reading fails once it has changed.
#[derive(Clone, Debug)]
pub struct File {
    size: u64,
    home: Home,
}

#[derive(Clone, Debug)]
enum Home {
    /// Opened for each reading, so that a folder may hold more files than a process can keep open.
    Path(PathBuf, Stamp),
    /// A pipe's content, in a temporary file that has no name.
    Spool(Arc<Disk>),
    /// With its version.
    Object(Url, String),
}

impl File {
    /// Opens a file or an object. A pipe is read to its end here.
    pub fn open(location: &Location) -> io::Result<Self> {
        match location {
            Location::Remote(url) => Ok(Self::described(url.clone(), &Bucket::of(url)?.head(&url.key)?)),
            Location::Local(path) => {
                let mut file = fs::File::open(path)?;
                let metadata = file.metadata()?;
                if metadata.is_file() { Ok(Self::local(path, &metadata)) } else { Self::piped(&mut file) }
            }
        }
    }

    fn local(path: &Path, metadata: &fs::Metadata) -> Self {
        Self { size: metadata.len(), home: Home::Path(path.to_owned(), Stamp::of(metadata)) }
    }

    pub(crate) fn described(url: Url, object: &ObjectMeta) -> Self {
        Self { size: object.size, home: Home::Object(url, version_of(object)) }
    }

    /// All that comes through a pipe.
    pub fn piped(pipe: &mut dyn Read) -> io::Result<Self> {
        Self::spooled(pipe).inspect(|file| count_read(file.size))
    }

    /// All that `reader` gives, in a temporary file that has no name.
    pub fn spooled(reader: &mut dyn Read) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        let size = io::copy(&mut io::BufReader::with_capacity(1 << 20, reader), &mut file)?;
        Ok(Self { size, home: Home::Spool(Disk::private(file).into()) })
    }

    /// Opens what another process has opened, if that is allowed. A change fails here, or at the first reading.
    pub fn reopen(reference: &FileRef, allowed: &Allowed) -> io::Result<Self> {
        let path = match allowed.admit(&reference.location)? {
            Location::Local(path) => path,
            Location::Remote(url) => {
                Bucket::of(&url)?.is_known_to_exist();
                return Ok(Self { size: reference.size, home: Home::Object(url, reference.version.clone()) });
            }
        };
        let metadata = fs::metadata(&path)?;
        let stamp = Stamp::of(&metadata);
        if !metadata.is_file() || (stamp.size, &stamp.version()) != (reference.size, &reference.version) {
            return Err(changed());
        }
        // A link may have been put on the way since it was admitted. From here on, the stamp guards against that.
        if let Some(opened) = Disk::open(&path, stamp)?.true_path().filter(|opened| *opened != path) {
            allowed.admit(&Location::Local(opened))?;
        }
        Ok(Self::local(&path, &metadata))
    }

    /// `None` if no other process could open it, as with a pipe.
    pub fn reference(&self) -> Option<FileRef> {
        let (location, version) = match &self.home {
            Home::Spool(_) => return None,
            Home::Object(url, version) => (Location::Remote(url.clone()), version.clone()),
            Home::Path(path, stamp) => {
                let path = std::path::absolute(path).ok().filter(|path| path.to_str().is_some())?;
                if ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|own| path.starts_with(own)) {
                    return None;
                }
                (Location::Local(path), stamp.version())
            }
        };
        Some(FileRef { location, size: self.size, version })
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Fails if the file has changed since it was opened.
    pub fn check(&self) -> io::Result<()> {
        match &self.home {
            Home::Object(url, version) => Object::new(url, self.size, version)?.check(),
            _ => self.cursor().map(drop),
        }
    }

    /// A reader from the start.
    pub fn cursor(&self) -> io::Result<Cursor> {
        Ok(match &self.home {
            Home::Path(path, stamp) => Cursor::on_disk(Disk::open(path, *stamp)?.into()),
            Home::Spool(disk) => Cursor::on_disk(disk.clone()),
            Home::Object(url, version) => Cursor::in_store(Object::new(url, self.size, version)?.into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    fn write_long_ago(path: &Path, text: &str) {
        fs::write(path, text).unwrap();
        fs::File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30)).unwrap();
    }

    #[test]
    fn every_kind_of_change_fails_a_reading_that_has_begun_and_any_later_one() {
        let changes: [fn(&Path); 4] = [
            |path| fs::write(path, "ABCDEF").unwrap(),
            |path| write_long_ago(path, "abcdefg"),
            |path| fs::remove_file(path).unwrap(),
            |path| {
                write_long_ago(&path.with_extension("new"), "ABCDEF");
                fs::rename(path.with_extension("new"), path).unwrap();
            },
        ];
        for change in changes {
            let scratch = tempfile::tempdir().unwrap();
            let path = scratch.path().join("rows");
            write_long_ago(&path, "abcdef");
            let file = File::open(&Location::Local(path.clone())).unwrap();
            let mut cursor = file.cursor().unwrap();
            cursor.read_exact(&mut [0; 3]).unwrap();
            change(&path);
            for failure in [cursor.read(&mut [0; 3]).unwrap_err(), file.check().unwrap_err()] {
                assert_eq!(failure.to_string(), changed().to_string());
            }
        }
    }

    #[test]
    fn a_reference_opens_the_same_version_only() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Location::Local(scratch.path().to_owned());
        write_long_ago(&scratch.path().join("rows"), "abcdef");
        let reference = File::open(&folder.join("rows")).unwrap().reference().unwrap();
        let allowed = Allowed::new(std::slice::from_ref(&folder)).unwrap();
        assert_eq!(
            io::read_to_string(File::reopen(&reference, &allowed).unwrap().cursor().unwrap()).unwrap(),
            "abcdef"
        );
        folder.join("rows").put(b"ABCDEF").unwrap();
        assert_eq!(File::reopen(&reference, &allowed).unwrap_err().to_string(), changed().to_string());
        assert_eq!(File::piped(&mut &b"abc"[..]).unwrap().reference(), None);
    }
}
