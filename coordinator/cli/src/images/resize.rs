//! Brings images to one shape.

use rarebag_images::{Images, Shape};
use rayon::prelude::*;

use super::Size;

/// Each new pixel is the mean of the area that it covers.
pub fn scaled(images: Images, (width, height): Size) -> Images {
    let (old, shape) = (images.shape, Shape { width, height, ..images.shape });
    if old == shape {
        return images;
    }
    let (mut pixels, area) = (vec![0; images.count() * shape.values()], old.width * old.height);
    pixels.par_chunks_mut(shape.values()).zip(images.pixels.par_chunks(old.values())).for_each(|(new, values)| {
        for (at, value) in new.iter_mut().enumerate() {
            let (pixel, channel, mut sum) = (at / shape.channels, at % shape.channels, area / 2);
            for (row, tall) in overlaps(pixel / width, old.height, height) {
                for (column, wide) in overlaps(pixel % width, old.width, width) {
                    sum += tall * wide * usize::from(values[(row * old.width + column) * shape.channels + channel]);
                }
            }
            *value = (sum / area) as u8;
        }
    });
    Images { shape, pixels, ..images }
}

/// The old pixels under a new one, and how much of each. A side is `old * new` units long.
fn overlaps(pixel: usize, old: usize, new: usize) -> impl Iterator<Item = (usize, usize)> {
    let (start, end) = (pixel * old, (pixel + 1) * old);
    (start / new..end.div_ceil(new)).map(move |under| (under, end.min((under + 1) * new) - start.max(under * new)))
}

/// Grey images become colour if `channels` is three.
pub fn with_channels(images: Images, channels: usize) -> Images {
    if images.shape.channels >= channels {
        return images;
    }
    let pixels = images.pixels.iter().flat_map(|&grey| [grey; 3]).collect();
    Images { shape: Shape { channels, ..images.shape }, pixels, ..images }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_pixel_is_the_mean_of_its_area() {
        let image = || Images::unlabelled(Shape { width: 3, height: 2, channels: 1 }, vec![0, 30, 90, 60, 90, 150]);
        assert_eq!(scaled(image(), (2, 1)).pixels, [40, 100]);
        assert_eq!(scaled(image(), (1, 3)).pixels, [40, 70, 100]);
        assert_eq!(scaled(with_channels(image(), 3), (1, 2)).pixels, [40, 40, 40, 100, 100, 100]);
    }
}
