//! A folder of PNG files, with a subfolder for each class.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use rarebag_images::{Images, Shape};
use rarebag_numeric::hash::keyed;
use rarebag_store::Litter;
use rayon::prelude::*;

use super::{Size, check_limits, check_local, png, resize};

/// Deeper folders are taken for a loop of links.
const MOST_DEPTH: usize = 8;
const OTHER_FORMATS: [&str; 7] = ["jpg", "jpeg", "bmp", "gif", "tif", "tiff", "webp"];

/// The order is a fixed shuffle of the names, so that the first images are a fair part of every class.
pub fn read(folder: &Path, size: Option<Size>) -> anyhow::Result<Images> {
    let mut names = Vec::new();
    list(folder, Path::new(""), &mut names)?;
    ensure!(!names.is_empty(), "{}: the folder holds no PNG files, and no train-images-idx3-ubyte", folder.display());
    let hash = |name: &Path| name.as_os_str().as_encoded_bytes().iter().fold(0, |hash, &byte| keyed(hash, byte.into()));
    names.sort_by_cached_key(|name| (hash(name), name.clone()));

    let open = |name: &PathBuf| png::read(&folder.join(name)).with_context(|| folder.join(name).display().to_string());
    let first = open(&names[0])?.shape;
    let (width, height) = size.unwrap_or((first.width, first.height));
    let check = |shape| check_limits(shape, names.len()).with_context(|| folder.display().to_string());
    check(Shape { width, height, ..first })?;
    let fitted = |name: &PathBuf| {
        let image = open(name)?;
        ensure!(
            size.is_some() || (image.shape.width, image.shape.height) == (width, height),
            "{} is {}, and {} is {first}; scale them all with --size {width}x{height}",
            folder.join(name).display(),
            image.shape,
            folder.join(&names[0]).display(),
        );
        Ok(resize::scaled(image, (width, height)))
    };
    let all: Vec<Images> = names.par_iter().map(fitted).collect::<anyhow::Result<_>>()?;
    let shape = Shape { width, height, channels: all.iter().map(|image| image.shape.channels).max().unwrap_or(1) };
    check(shape)?;
    let pixels = all.into_iter().flat_map(|image| resize::with_channels(image, shape.channels).pixels).collect();
    let (labels, names) = classes(&names).unwrap_or_default();
    Ok(Images { shape, pixels, labels, names })
}

/// Adds the PNG files under `root/inner`, by their paths within `root`.
fn list(root: &Path, inner: &Path, names: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    let folder = root.join(inner);
    ensure!(
        inner.iter().count() <= MOST_DEPTH,
        "{}: folders may be nested {MOST_DEPTH} deep at most",
        folder.display()
    );
    let entries = fs::read_dir(&folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    for entry in entries.with_context(|| format!("cannot read {}", folder.display()))? {
        let (path, name) = (entry.path(), inner.join(entry.file_name()));
        let extension = path.extension().unwrap_or_default();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        } else if path.is_dir() {
            list(root, &name, names)?;
        } else if png::is_named(&path) {
            names.push(name);
        } else if OTHER_FORMATS.iter().any(|other| extension.eq_ignore_ascii_case(other)) {
            bail!("{}: only PNG images are read; convert it, or move it away", path.display());
        }
    }
    Ok(())
}

/// Each file's label, and the classes' names, if every file is in a subfolder.
fn classes(files: &[PathBuf]) -> Option<(Vec<u32>, Vec<String>)> {
    let class = |file: &PathBuf| Some(file.parent()?.iter().next()?.to_string_lossy().into_owned());
    let classes: Vec<String> = files.iter().map(class).collect::<Option<_>>()?;
    let names = Vec::from_iter(BTreeSet::from_iter(classes.iter().cloned()));
    Some((classes.iter().map(|class| names.partition_point(|name| name < class) as u32).collect(), names))
}

/// A folder that takes its name only when it is whole. It is removed if dropped before that.
pub struct Draft {
    folder: PathBuf,
    target: PathBuf,
    litter: Litter,
    written: usize,
}

impl Draft {
    pub fn new(target: &Path) -> anyhow::Result<Self> {
        check_local(target)?;
        let is_free = !target.exists() || fs::read_dir(target).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "{} exists, and nothing in it is replaced; name a new folder", target.display());
        let make = || {
            let target = target.canonicalize().or_else(|_| std::path::absolute(target))?;
            let folder =
                tempfile::Builder::new().prefix(".rarebag-").tempdir_in(target.parent().unwrap_or(&target))?.keep();
            let (draft, aside) = (folder.clone(), folder.with_extension("old"));
            // Renamed first, so that no thread adds a file meanwhile.
            Ok(((folder, target), move || drop(fs::rename(draft, &aside).and_then(|()| fs::remove_dir_all(&aside)))))
        };
        let ((folder, target), litter) =
            Litter::make(make).with_context(|| format!("cannot write {}", target.display()))?;
        Ok(Self { folder, target, litter, written: 0 })
    }

    /// Writes a file for each image, in its class's subfolder if it has one.
    pub fn add(&mut self, images: &Images) -> anyhow::Result<()> {
        let write = |image: usize| {
            let folder = self.folder.join(images.class(image).unwrap_or_default());
            fs::create_dir(&folder).or_else(|cause| if folder.is_dir() { Ok(()) } else { Err(cause) })?;
            let name = format!("generated-{:07}.png", self.written + image);
            anyhow::Ok(fs::write(folder.join(name), png::encode(images.shape, images.get(image))?)?)
        };
        let written = (0..images.count()).into_par_iter().try_for_each(write);
        self.written += images.count();
        written.with_context(|| format!("cannot write {}", self.target.display()))
    }

    pub fn finish(self) -> anyhow::Result<()> {
        fs::rename(&self.folder, &self.target).with_context(|| format!("cannot write {}", self.target.display()))?;
        self.litter.keep();
        Ok(())
    }
}
