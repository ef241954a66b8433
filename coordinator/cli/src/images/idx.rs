//! IDX files of bytes, as MNIST has them, gzipped or not.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use rarebag_images::{Images, Shape};

use super::{MOST_VALUES, Size, check_limits, resize};

const GZIP: [u8; 2] = [0x1f, 0x8b];
const UNSIGNED_BYTES: u8 = 0x08;

/// The file of one part of a set, such as `train-images-idx3-ubyte.gz`.
pub fn file_in(folder: &Path, part: &str) -> Option<PathBuf> {
    let names = ["-idx3-ubyte", "-idx3-ubyte.gz", ".idx3-ubyte"].map(|end| folder.join(format!("{part}-images{end}")));
    names.into_iter().find(|path| path.is_file())
}

/// The file of labels whose name goes with that of `images`.
pub fn labels_of(images: &Path) -> Option<PathBuf> {
    let name = images.file_name()?.to_str().filter(|name| name.contains("images") && name.contains("idx3"))?;
    Some(images.with_file_name(name.replace("images", "labels").replace("idx3", "idx1"))).filter(|path| path.is_file())
}

pub fn read(path: &Path, labels: Option<&Path>, size: Option<Size>) -> anyhow::Result<Images> {
    let mut images = read_images(path, size).with_context(|| path.display().to_string())?;
    if let Some(path) = labels {
        let labels = read_labels(path, images.count()).with_context(|| path.display().to_string())?;
        let values = Vec::from_iter(BTreeSet::from_iter(&labels));
        images.labels = labels.iter().map(|label| values.partition_point(|value| *value < label) as u32).collect();
        images.names = values.iter().map(ToString::to_string).collect();
    }
    Ok(images)
}

fn read_images(path: &Path, size: Option<Size>) -> anyhow::Result<Images> {
    let array = Array::open(path)?;
    let (count, shape) = match array.lengths[..] {
        [0, ..] => bail!("it holds no images"),
        [count, height @ (1..), width @ (1..)] => (count, Shape { width, height, channels: 1 }),
        [count, height @ (1..), width @ (1..), channels @ (1 | 3)] => (count, Shape { width, height, channels }),
        [_] => bail!("it holds labels; give the file of images, and this one as --labels"),
        _ => bail!(
            "its dimensions are {:?}; images are [count, height, width] or [count, height, width, 3]",
            array.lengths
        ),
    };
    let (width, height) = size.unwrap_or((shape.width, shape.height));
    check_limits(Shape { width, height, ..shape }, count)?;
    Ok(resize::scaled(Images::unlabelled(shape, array.values()?), (width, height)))
}

fn read_labels(path: &Path, images: usize) -> anyhow::Result<Vec<u8>> {
    let array = Array::open(path)?;
    ensure!(
        array.lengths == [images],
        "its dimensions are {:?}; --labels needs one label for each of {images} images",
        array.lengths
    );
    array.values()
}

struct Array {
    lengths: Vec<usize>,
    rest: Box<dyn Read>,
}

impl Array {
    fn open(path: &Path) -> anyhow::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let is_packed = file.fill_buf()?.starts_with(&GZIP);
        let mut rest: Box<dyn Read> = if is_packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let mut word = || {
            let mut bytes = [0; 4];
            rest.read_exact(&mut bytes).map(|()| bytes)
        };
        let Ok([0, 0, kind, dimensions @ (1..)]) = word() else {
            bail!("not an IDX file; give one, or a folder of PNG files")
        };
        ensure!(kind == UNSIGNED_BYTES, "its values are of type {kind:#04x}; convert them to unsigned bytes");
        let lengths = (0..dimensions).map(|_| word().map(|bytes| u32::from_be_bytes(bytes) as usize));
        Ok(Self { lengths: lengths.collect::<Result<_, _>>().context("it is cut short")?, rest })
    }

    fn values(self) -> anyhow::Result<Vec<u8>> {
        let (count, mut values) =
            (self.lengths.iter().fold(1, |count: usize, &length| count.saturating_mul(length)), Vec::new());
        ensure!(count <= MOST_VALUES, "it is over the limit of 4 GiB");
        self.rest
            .take(count as u64 + 1)
            .read_to_end(&mut values)
            .context("it is damaged or cut short; copy it again")?;
        ensure!(values.len() == count, "its length does not fit its dimensions, {:?}; copy it again", self.lengths);
        Ok(values)
    }
}
