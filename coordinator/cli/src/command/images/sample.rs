//! `rarebag images sample`

use std::{fmt, path::PathBuf};

use anyhow::ensure;
use rarebag_images::{Class, Sampler, apportion};
use rarebag_numeric::hash::keyed;
use serde::Serialize;

use super::{Usage, file, within};
use crate::{
    Ratio,
    command::{console::Console, progress::Bar},
    images::{folder::Draft, open_checkpoint, png},
    summary::text::{Grid, amount},
};

const MOST_IMAGES: usize = 10_000_000;
const MOST_IN_GRID: usize = 10_000;
/// Images held in memory on their way to a folder.
const PART: usize = 1024;

/// Draw new images, as a grid or as a folder of PNG files
#[derive(clap::Args)]
#[command(after_help = "Example:
  rarebag images sample images.rgan --out grid.png
  rarebag images sample images.rgan --top-up --class cracked --ratio 1:3 --out more/")]
pub struct Sample {
    /// A checkpoint that `images train` wrote
    checkpoint: PathBuf,
    /// A .png file for a grid, or a new folder for a file of each image
    #[arg(long, short, value_name = "PATH")]
    out: PathBuf,
    /// How many images; the classes share them equally
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = within(1..=MOST_IMAGES))]
    count: usize,
    /// Draw this class only
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    /// Draw as many as each class lacks beside the largest one
    #[arg(long, conflicts_with = "count")]
    top_up: bool,
    /// The ratio to top up to, rare:abundant [default: 1:1]
    #[arg(long, value_name = "1:3", requires = "top_up")]
    ratio: Option<Ratio>,
    /// Equal seeds give equal images
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
}

impl Sample {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let gan = open_checkpoint(&self.checkpoint)?;
        let classes = &gan.source().classes;
        let labels = self.labels(classes)?;
        let (count, sampler) = (if classes.is_empty() { self.count } else { labels.len() }, Sampler::new(&gan)?);
        if png::is_named(&self.out) {
            let reason =
                format!("a grid holds {MOST_IN_GRID} images at most, and this has {count}; give --out a folder");
            ensure!(count <= MOST_IN_GRID, Usage(reason));
            let output = file("--out", &self.out, std::slice::from_ref(&self.checkpoint))?;
            output.write_bytes(&png::encode_grid(&sampler.draw(count, &labels, self.seed)?)?)?;
        } else {
            let is_folder = self.out.is_dir() || self.out.to_string_lossy().ends_with('/');
            let is_plain = self.out.extension().is_none() && self.out.as_os_str() != "-";
            ensure!(is_folder || is_plain, Usage("--out must end in .png for a grid, or in / for a folder".into()));
            let (mut folder, bar) = (Draft::new(&self.out)?, Bar::new(console, "drawing"));
            for start in (0..count).step_by(PART) {
                let part = start..count.min(start + PART);
                let labels = labels.get(part.clone()).unwrap_or_default();
                folder.add(&sampler.draw(part.len(), labels, keyed(self.seed, start as u64))?)?;
                bar.count_steps(part.end, count);
            }
            folder.finish()?;
        }
        let drawn = labels.chunk_by(PartialEq::eq).map(|run| (&classes[run[0] as usize], run.len()));
        let classes = drawn.map(|(class, generated)| Drawn { class: &class.name, real: class.images, generated });
        console.summary(&Summary { images: count, classes: classes.collect() })?;
        tracing::info!("wrote {}", self.out.display());
        Ok(())
    }

    /// The class of each image to draw, in order.
    fn labels(&self, classes: &[Class]) -> anyhow::Result<Vec<u32>> {
        let reason = "--class and --top-up need a GAN that was trained with --conditional";
        ensure!(!classes.is_empty() || (self.class.is_none() && !self.top_up), Usage(reason.into()));
        if let Some(name) = self.class.as_ref().filter(|name| classes.iter().all(|class| class.name != **name)) {
            let known = Vec::from_iter(classes.iter().take(20).map(|class| &class.name));
            return Err(Usage(format!("--class {name:?} is not among the GAN's classes, {known:?}")).into());
        }
        let is_wanted = |class: &Class| self.class.as_ref().is_none_or(|name| class.name == *name);
        if !self.top_up {
            return Ok(apportion(&Vec::from_iter(classes.iter().map(|class| is_wanted(class).into())), self.count));
        }
        let largest = classes.iter().map(|class| class.images).max().unwrap_or(0);
        let goal = (largest as f64 / self.ratio.map_or(1.0, Ratio::abundant_per_rare)).round() as usize;
        let is_topped = |class: &Class| is_wanted(class) && class.images < largest;
        let lacking = Vec::from_iter(
            classes.iter().map(|class| if is_topped(class) { goal.saturating_sub(class.images) } else { 0 }),
        );
        let count = lacking.iter().copied().fold(0, usize::saturating_add);
        ensure!(count > 0, "there is nothing to top up: the ratio is met already; give --count, or a higher --ratio");
        ensure!(count <= MOST_IMAGES, Usage(format!("--top-up would draw over {MOST_IMAGES} images; lower --ratio")));
        Ok(apportion(&lacking, count))
    }
}

#[derive(Serialize)]
struct Summary<'a> {
    images: usize,
    classes: Vec<Drawn<'a>>,
}

#[derive(Serialize)]
struct Drawn<'a> {
    class: &'a str,
    real: usize,
    generated: usize,
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Images drawn: {}.", amount(self.images as f64))?;
        let row = |drawn: &Drawn| vec![drawn.class.into(), amount(drawn.real as f64), amount(drawn.generated as f64)];
        let grid = Grid::new(&["class", "real", "generated"], self.classes.iter().map(row));
        if self.classes.is_empty() { Ok(()) } else { write!(f, "\n{}", grid.cut(20)) }
    }
}
