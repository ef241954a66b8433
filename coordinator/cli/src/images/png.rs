//! One PNG file.

use std::{fs::File, io::BufReader, path::Path};

use anyhow::{Context, ensure};
use png::{ColorType, Decoder, Encoder, Transformations};
use rarebag_images::{Images, Shape};

const MOST_PIXELS: u64 = 64_000_000;

pub fn is_named(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"))
}

/// Reads any kind of PNG as grey or colour bytes. What is transparent is laid on white.
pub fn read(path: &Path) -> anyhow::Result<Images> {
    const DAMAGED: &str = "not a sound PNG file; replace or remove it";
    let mut decoder = Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().context(DAMAGED)?;
    let (width, height) = reader.info().size();
    ensure!(u64::from(width) * u64::from(height) <= MOST_PIXELS, "{width}x{height} is over the limit of 64 megapixels");
    let mut pixels = vec![0; reader.output_buffer_size().context(DAMAGED)?];
    let frame = reader.next_frame(&mut pixels).context(DAMAGED)?;
    pixels.truncate(frame.buffer_size());

    let samples = frame.color_type.samples();
    let channels = if samples < 3 { 1 } else { 3 };
    if samples > channels {
        let on_white = |value: u8, alpha: u8| 255 - ((u16::from(255 - value) * u16::from(alpha) + 127) / 255) as u8;
        let opaque = pixels
            .chunks(samples)
            .flat_map(|pixel| pixel[..channels].iter().map(|&value| on_white(value, pixel[channels])));
        pixels = opaque.collect();
    }
    Ok(Images::unlabelled(Shape { width: frame.width as usize, height: frame.height as usize, channels }, pixels))
}

pub fn encode(shape: Shape, pixels: &[u8]) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, shape.width as u32, shape.height as u32);
    encoder.set_color(if shape.channels == 1 { ColorType::Grayscale } else { ColorType::Rgb });
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(bytes)
}

/// All the images as one picture, which is about square.
pub fn encode_grid(images: &Images) -> anyhow::Result<Vec<u8>> {
    let grid = images.mosaic((images.count() - 1).isqrt() + 1);
    encode(grid.shape, &grid.pixels)
}
