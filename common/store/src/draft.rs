//! A file that takes its name only when it is whole.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

use crate::Location;
use crate::litter::Litter;
use crate::remote::Upload;

/// Bytes that nobody else can see until [`Draft::commit`]. Dropping it leaves nothing, and any earlier file untouched.
pub struct Draft(Kind);

enum Kind {
    Local(Local),
    Remote(Box<Upload>),
}

impl Draft {
    /// Starts a file. Where `target` is a link, the file behind it is replaced and the link stays.
    pub fn new(target: &Location) -> io::Result<Self> {
        Ok(Self(match target {
            Location::Local(path) => Kind::Local(Local::new(path, without_name)?),
            Location::Remote(url) => Kind::Remote(Upload::new(url)?.into()),
        }))
    }

    /// Fails if `target` could not be written, and leaves nothing.
    pub fn rehearse(target: &Location) -> io::Result<()> {
        match Self::new(target)?.0 {
            Kind::Local(_) => Ok(()),
            Kind::Remote(upload) => upload.rehearse(),
        }
    }

    /// Gives the file its name.
    pub fn commit(self) -> io::Result<()> {
        match self.0 {
            Kind::Local(local) => local.commit(),
            Kind::Remote(upload) => upload.commit(),
        }
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Kind::Local(local) => local.file.write(bytes),
            Kind::Remote(upload) => upload.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Local {
    file: File,
    /// Where the file system has no files without a name.
    name: Option<(PathBuf, Litter)>,
    /// Those that it gets at the end. Until then it is private.
    permissions: Permissions,
    target: PathBuf,
}

impl Local {
    fn new(target: &Path, without_name: fn(&Path) -> Option<File>) -> io::Result<Self> {
        let target = fs::canonicalize(target).unwrap_or_else(|_| target.to_owned());
        let (file, name) = match without_name(folder_of(&target)) {
            Some(file) => (file, None),
            None => {
                let ((file, path), litter) = Litter::make(|| {
                    // Opened here, so that it shows an ordinary file's permissions and an error does not name it.
                    let (file, path) = hidden_beside(&target, |path| File::create_new(path))?.keep()?;
                    Ok(((file, path.clone()), move || drop(fs::remove_file(path))))
                })?;
                (file, Some((path, litter)))
            }
        };
        let permissions = fs::metadata(&target).or_else(|_| file.metadata())?.permissions();
        // Some mounts have no permissions to set.
        let _ = file.set_permissions(Permissions::from_mode(0o600));
        Ok(Self { file, name, permissions, target })
    }

    fn commit(self) -> io::Result<()> {
        if self.file.metadata()?.permissions() != self.permissions {
            self.file.set_permissions(self.permissions)?;
        }
        if self.target.exists() {
            // The new file must be on disk before it takes the old one's place.
            self.file.sync_data()?;
        }
        match self.name {
            Some((path, litter)) => fs::rename(path, &self.target).map(|()| litter.keep()),
            None => Ok(hidden_beside(&self.target, |path| link(&self.file, path))?
                .into_temp_path()
                .persist(&self.target)?),
        }
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn hidden_beside<T>(target: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    Builder::new().prefix(".rarebag-").make_in(folder_of(target), make)
}

#[cfg(not(target_os = "linux"))]
use self::elsewhere::{link, without_name};
#[cfg(target_os = "linux")]
use self::linux::{link, without_name};

/// A file without a name vanishes with its process, however that ends.
#[cfg(target_os = "linux")]
mod linux {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::*;

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    pub fn without_name(folder: &Path) -> Option<File> {
        let opened = rustix::fs::open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from(0o666));
        opened.ok().map(File::from).filter(|file| handle(file).exists())
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use super::*;

    pub fn without_name(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_is_private_and_leaves_only_its_result() {
        for way in [without_name, |_: &Path| None] {
            let scratch = tempfile::tempdir().unwrap();
            let (target, plain) = (scratch.path().join("out"), scratch.path().join("plain"));
            let count = || fs::read_dir(scratch.path()).unwrap().count();
            let mode = |metadata: io::Result<fs::Metadata>| metadata.unwrap().permissions().mode() & 0o777;
            drop(Local::new(&target, way).unwrap());
            assert_eq!(count(), 0);

            let mut draft = Local::new(&target, way).unwrap();
            draft.file.write_all(b"whole").unwrap();
            assert!(mode(draft.file.metadata()) == 0o600 && !target.exists());
            draft.commit().unwrap();
            fs::write(&plain, "").unwrap();
            assert_eq!((count(), mode(target.metadata())), (2, mode(plain.metadata())));
            assert_eq!(fs::read(&target).unwrap(), b"whole");
        }
    }
}
