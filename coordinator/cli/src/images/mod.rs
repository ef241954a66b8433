//! Images and checkpoints on disk.

pub mod folder;
mod idx;
pub mod png;
mod resize;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use rarebag_images::{Gan, Images, Shape};
use rarebag_store::{is_url, shown};

/// The most values that a set of images may hold, at a byte each.
const MOST_VALUES: usize = 4 << 30;

/// A width and a height.
pub type Size = (usize, usize);

/// Where some images are.
pub enum Place {
    Folder(PathBuf),
    Idx { images: PathBuf, labels: Option<PathBuf> },
}

impl Place {
    /// Follows MNIST's names: a folder stands for its `train-images` file, whose labels lie beside it.
    pub fn of(path: &Path, labels: Option<&Path>) -> anyhow::Result<Self> {
        labels.into_iter().chain([path]).try_for_each(check_local)?;
        let file = if path.is_dir() { idx::file_in(path, "train") } else { Some(path.to_owned()) };
        match file {
            Some(images) => {
                Ok(Self::Idx { labels: labels.map(Path::to_owned).or_else(|| idx::labels_of(&images)), images })
            }
            None if labels.is_some() => {
                bail!("--labels is for an IDX file; the classes of {} are its subfolders", path.display())
            }
            None => Ok(Self::Folder(path.to_owned())),
        }
    }

    /// The test images, if `path` is a folder like MNIST's.
    pub fn of_test_in(path: &Path) -> Option<Self> {
        idx::file_in(path, "t10k").map(|images| Self::Idx { labels: idx::labels_of(&images), images })
    }

    /// The IDX files, which no output may replace.
    pub fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::Folder(_) => Vec::new(),
            Self::Idx { images, labels } => [images].into_iter().chain(labels).cloned().collect(),
        }
    }

    /// Whether a file at `path` would be read as one of the images.
    pub fn would_hold(&self, path: &Path) -> bool {
        let Self::Folder(folder) = self else { return false };
        let parent = std::path::absolute(path).ok().and_then(|path| path.parent()?.canonicalize().ok());
        png::is_named(path)
            && parent.zip(folder.canonicalize().ok()).is_some_and(|(parent, folder)| parent.starts_with(folder))
    }

    /// Reads every image, scaled to `size` if one is given.
    pub fn read(&self, size: Option<Size>) -> anyhow::Result<Images> {
        match self {
            Self::Folder(path) => folder::read(path, size),
            Self::Idx { images, labels } => idx::read(images, labels.as_deref(), size),
        }
    }

    /// Reads every image in the shape that a GAN makes.
    pub fn read_as(&self, shape: Shape) -> anyhow::Result<Images> {
        let images = self.read(Some((shape.width, shape.height)))?;
        let (Self::Folder(path) | Self::Idx { images: path, .. }) = self;
        ensure!(
            images.shape.channels <= shape.channels,
            "{}: the images are in colour, and the GAN's are grey",
            path.display()
        );
        Ok(resize::with_channels(images, shape.channels))
    }
}

fn check_local(path: &Path) -> anyhow::Result<()> {
    ensure!(!is_url(path), "{}: sets of images must be on this machine; name a file or a folder", shown(path));
    Ok(())
}

/// Fails unless a GAN can learn `count` images of this shape.
fn check_limits(shape: Shape, count: usize) -> anyhow::Result<()> {
    let (least, most) = Shape::SIDES.into_inner();
    ensure!(
        shape.is_supported(),
        "the images are {shape}, and a side must be {least} to {most}; scale them with --size 64x64"
    );
    ensure!(
        count <= MOST_VALUES / shape.values(),
        "{count} images of {shape} are over the limit of 4 GiB; lower --size"
    );
    Ok(())
}

/// Opens a checkpoint.
pub fn open_checkpoint(path: &Path) -> anyhow::Result<Gan> {
    let bytes = crate::model::read(path, Gan::is_checkpoint);
    Gan::from_bytes(&bytes.with_context(|| format!("cannot read the checkpoint {}", shown(path)))?).context(shown(path))
}
