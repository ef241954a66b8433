//! Images of one shape, at a byte for each value.

use std::{fmt, ops::RangeInclusive};

use rarebag_neural::Grid;
use serde::{Deserialize, Serialize};

/// The size and colour of an image.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Shape {
    /// Pixels in a row.
    pub width: usize,
    /// Rows.
    pub height: usize,
    /// One for grey, or three for red, green and blue.
    pub channels: usize,
}

impl Shape {
    /// The lengths that a side may have.
    pub const SIDES: RangeInclusive<usize> = 4..=128;

    /// Values in an image.
    pub fn values(self) -> usize {
        self.grid().features()
    }

    /// Whether a GAN can be built for it.
    pub fn is_supported(self) -> bool {
        Self::SIDES.contains(&self.width) && Self::SIDES.contains(&self.height) && matches!(self.channels, 1 | 3)
    }

    pub(crate) fn grid(self) -> Grid {
        Grid { height: self.height, width: self.width, channels: self.channels }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{} {}", self.width, self.height, if self.channels == 1 { "grey" } else { "colour" })
    }
}

/// A class, and how many images it has.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Class {
    /// Its label, or its folder's name.
    pub name: String,
    /// Its images.
    pub images: usize,
}

impl Class {
    /// The most classes that a GAN is conditioned on.
    pub const MOST: usize = 1000;
}

/// Images, with or without classes.
#[derive(Clone, Debug, PartialEq)]
pub struct Images {
    /// The shape of each.
    pub shape: Shape,
    /// By image, row, column and channel.
    pub pixels: Vec<u8>,
    /// Each image's place in `names`; empty without classes.
    pub labels: Vec<u32>,
    /// The classes' names.
    pub names: Vec<String>,
}

impl Images {
    /// Images without classes.
    pub fn unlabelled(shape: Shape, pixels: Vec<u8>) -> Self {
        Self { shape, pixels, labels: Vec::new(), names: Vec::new() }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.pixels.len() / self.shape.values()
    }

    /// One image's values.
    pub fn get(&self, image: usize) -> &[u8] {
        &self.pixels[image * self.shape.values()..][..self.shape.values()]
    }

    /// One image's class, if they have classes.
    pub fn class(&self, image: usize) -> Option<&str> {
        self.labels.get(image).map(|&label| self.names[label as usize].as_str())
    }

    /// Up to `most` of them, evenly spaced.
    pub fn spaced(&self, most: usize) -> Self {
        let count = most.min(self.count());
        let chosen = (0..count).map(|at| at * self.count() / count);
        let pixels = chosen.clone().flat_map(|image| self.get(image)).copied().collect();
        let labels = chosen.filter_map(|image| self.labels.get(image).copied()).collect();
        Self { shape: self.shape, pixels, labels, names: self.names.clone() }
    }

    /// Keeps the first `count` images, and returns the rest.
    pub fn split_off(&mut self, count: usize) -> Self {
        let pixels = self.pixels.split_off(count.min(self.count()) * self.shape.values());
        let labels = self.labels.split_off(count.min(self.labels.len()));
        Self { shape: self.shape, pixels, labels, names: self.names.clone() }
    }

    /// Each class that has an image, with its images' numbers.
    pub(crate) fn by_class(&self) -> (Vec<Class>, Vec<Vec<usize>>) {
        let mut members = vec![Vec::new(); self.names.len()];
        self.labels.iter().enumerate().for_each(|(image, &label)| members[label as usize].push(image));
        let present = self.names.iter().zip(members).filter(|(_, members)| !members.is_empty());
        present.map(|(name, members)| (Class { name: name.clone(), images: members.len() }, members)).unzip()
    }

    /// One picture of all the images, `columns` to a row, with a grey line between them.
    pub fn mosaic(&self, columns: usize) -> Self {
        let Shape { width, height, channels } = self.shape;
        let rows = self.count().div_ceil(columns);
        let shape = Shape { width: columns * (width + 1) + 1, height: rows * (height + 1) + 1, channels };
        let mut pixels = vec![96; shape.values()];
        for image in 0..self.count() {
            let (top, left) = (image / columns * (height + 1) + 1, image % columns * (width + 1) + 1);
            for (row, values) in self.get(image).chunks(width * channels).enumerate() {
                pixels[((top + row) * shape.width + left) * channels..][..values.len()].copy_from_slice(values);
            }
        }
        Self::unlabelled(shape, pixels)
    }
}
