//! `rarebag images train`

use std::{fmt, path::PathBuf, sync::Arc, time::Instant};

use anyhow::ensure;
use arrow_array::{ArrayRef, Float32Array, UInt32Array};
use rarebag_images::{Class, Gan, Images, Losses, Sampler, Settings, Shape, Trainer, apportion};
use rarebag_table::Output;
use serde::Serialize;

use super::{
    DataFlags, Usage, file,
    settings::{SettingsFlags, as_flags},
    within,
};
use crate::{
    command::{console::Console, flags::ReportFlag, progress::Bar},
    images::{Place, Size, open_checkpoint, png},
    report,
    summary::text::{Grid, amount},
};

const STEPS: usize = 20_000;
const MOST_STEPS: usize = 100_000_000;
const GRID_IMAGES: usize = 100;
/// A loss is reported as its mean over this many steps.
const RECENT_STEPS: usize = 100;

/// Train a convolutional GAN, and write checkpoints that resume
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rarebag images train train-images-idx3-ubyte.gz --first 50000 --grid digits.png")]
pub struct Train {
    #[command(flatten)]
    data: DataFlags,
    /// Learn from the first N images, and leave the rest to `score`
    #[arg(long, value_name = "N", value_parser = within(1..=u32::MAX as usize))]
    first: Option<usize>,
    /// Scale the images to this width and height
    #[arg(long, value_name = "32x32", value_parser = size)]
    size: Option<Size>,
    /// Steps in all, those before --resume included [default: 20000]
    #[arg(long, value_name = "N", value_parser = within(1..=MOST_STEPS))]
    steps: Option<usize>,
    /// Where to write the checkpoint
    #[arg(long, short, value_name = "FILE", default_value = "images.rgan")]
    out: PathBuf,
    /// Go on from the checkpoint at --out, with its settings
    #[arg(long)]
    resume: bool,
    /// Steps from one writing of the outputs to the next
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = within(1..=MOST_STEPS))]
    checkpoint_every: usize,
    /// Also write a grid of samples, from the same noise each time
    #[arg(long, value_name = "FILE.png")]
    grid: Option<PathBuf>,
    /// Also write both losses of every step: .csv, .tsv or .parquet
    #[arg(long, value_name = "FILE")]
    losses: Option<PathBuf>,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    flags: SettingsFlags,
}

fn size(text: &str) -> Result<Size, String> {
    let side = |text: &str| text.parse().ok().filter(|side| Shape::SIDES.contains(side));
    let ((width, height), (least, most)) = (text.split_once('x').unwrap_or((text, text)), Shape::SIDES.into_inner());
    side(width).zip(side(height)).ok_or(format!("write a width and a height of {least} to {most}, as in 32x32"))
}

impl Train {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let place = self.data.place()?;
        let outputs = self.outputs(&place)?;
        let stored = self.resume.then(|| open_checkpoint(&self.out)).transpose()?;
        let settings = self.flags.settings(stored.as_ref().map(Gan::settings))?;
        ensure!(settings.conditional || self.data.labels.is_none(), Usage("--labels needs --conditional".into()));
        let done = stored.as_ref().map_or(0, |gan| gan.losses().len());
        let steps = self.steps.or(stored.as_ref().map(|gan| gan.planned_steps)).unwrap_or(STEPS);
        ensure!(steps >= done, Usage(format!("--steps counts from the start, and the checkpoint has taken {done}")));

        let bar = Bar::new(console, "reading");
        let images = self.read(&place, stored.as_ref(), settings)?;
        let mut trainer = Trainer::new(stored.unwrap_or_else(|| Gan::new(settings, &images, steps)), &images)?;
        trainer.gan.planned_steps = steps;
        let mut times = Vec::new();
        for step in done + 1..=steps {
            let start = Instant::now();
            trainer.step()?;
            times.push(start.elapsed());
            bar.count_steps(step, steps);
            if step % self.checkpoint_every == 0 && step < steps {
                outputs.write(&trainer.gan)?;
                bar.say(&format!("step {step} of {steps}: {}", losses_line(recent(&trainer.gan))));
            }
        }
        outputs.write(&trainer.gan)?;
        drop(bar);

        times.sort();
        let (gan, step_milliseconds) = (&trainer.gan, times.get(times.len() / 2).map(|time| time.as_secs_f64() * 1e3));
        console.summary(&Summary {
            images: images.count(),
            shape: images.shape,
            classes: &gan.source().classes,
            settings,
            parameters: gan.parameters(),
            steps,
            resumed_steps: done,
            step_milliseconds,
            losses: recent(gan),
        })?;
        tracing::info!("wrote {}", self.out.display());
        Ok(())
    }

    fn outputs(&self, place: &Place) -> anyhow::Result<Outputs> {
        ensure!(self.grid.as_deref().is_none_or(png::is_named), Usage("--grid must end in .png".into()));
        for path in self.grid.iter().chain([&self.out]) {
            let reason = format!("{} would be among the images; write it outside their folder", path.display());
            ensure!(!place.would_hold(path), Usage(reason));
        }
        let checkpoint = file("--out", &self.out, &place.files())?;
        let taken = [place.files(), vec![self.out.clone()]].concat();
        let table =
            |path: &PathBuf| file("--losses", path, &taken).and_then(|_| Ok(Output::table(Some(path), &taken)?));
        Ok(Outputs {
            checkpoint,
            grid: self.grid.as_ref().map(|path| file("--grid", path, &taken)).transpose()?,
            losses: self.losses.as_ref().map(table).transpose()?,
            report: self.report.output(&taken)?,
        })
    }

    fn read(&self, place: &Place, stored: Option<&Gan>, settings: Settings) -> anyhow::Result<Images> {
        let source = stored.map(Gan::source);
        let mut images = place.read(self.size.or(source.map(|source| (source.shape.width, source.shape.height))))?;
        let (name, count) = (self.data.data.display(), images.count());
        ensure!(self.first.is_none_or(|first| first <= count), "--first is more than the {count} images of {name}");
        images.split_off(self.first.or(source.map(|source| source.images)).unwrap_or(count));
        if settings.conditional {
            let advice = "give --labels with an IDX file, or put every PNG file in its class's subfolder";
            ensure!(!images.labels.is_empty(), "--conditional needs the classes of {name}; {advice}");
            ensure!(
                images.names.len() <= Class::MOST,
                "{name} has over {} classes; leave out --conditional",
                Class::MOST
            );
        }
        Ok(images)
    }
}

struct Outputs {
    checkpoint: Output,
    grid: Option<Output>,
    losses: Option<Output>,
    report: Option<Output>,
}

impl Outputs {
    fn write(&self, gan: &Gan) -> anyhow::Result<()> {
        self.checkpoint.write_bytes(&gan.to_bytes())?;
        if let Some(grid) = &self.grid {
            let labels = apportion(&vec![1; gan.source().classes.len()], GRID_IMAGES);
            grid.write_bytes(&png::encode_grid(&Sampler::new(gan)?.draw(GRID_IMAGES, &labels, 0)?)?)?;
        }
        if let Some(table) = &self.losses {
            let column = |of: fn(&Losses) -> f32| Arc::new(Float32Array::from_iter_values(gan.losses().iter().map(of)));
            let steps: ArrayRef = Arc::new(UInt32Array::from_iter_values(1..=gan.losses().len() as u32));
            table.write_columns(vec![
                ("step".into(), steps),
                ("discriminator_loss".into(), column(|losses| losses.discriminator)),
                ("generator_loss".into(), column(|losses| losses.generator)),
            ])?;
        }
        if let Some(page) = &self.report {
            let verdict = format!("After {} steps, {}.", amount(gan.losses().len() as f64), losses_line(recent(gan)));
            page.write_bytes(report::on_losses(gan, verdict, &as_flags(gan.settings())).as_bytes())?;
        }
        Ok(())
    }
}

fn recent(gan: &Gan) -> Losses {
    Losses::mean(&gan.losses()[gan.losses().len().saturating_sub(RECENT_STEPS)..])
}

fn losses_line(Losses { discriminator, generator }: Losses) -> String {
    format!("the discriminator's loss is {discriminator:.3}, and the generator's {generator:.3}")
}

#[derive(Serialize)]
struct Summary<'a> {
    images: usize,
    shape: Shape,
    classes: &'a [Class],
    settings: Settings,
    parameters: usize,
    steps: usize,
    resumed_steps: usize,
    /// The median.
    step_milliseconds: Option<f64>,
    losses: Losses,
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [images, weights, steps] = [self.images, self.parameters, self.steps].map(|count| amount(count as f64));
        writeln!(
            f,
            "Learnt from {images} images, {}, with {weights} weights ({}).",
            self.shape,
            as_flags(self.settings)
        )?;
        let pace = self.step_milliseconds.map(|time| format!(" of {time:.1} ms")).unwrap_or_default();
        writeln!(f, "After {steps} steps{pace}, {}.", losses_line(self.losses))?;
        let rows = self.classes.iter().map(|class| vec![class.name.clone(), amount(class.images as f64)]);
        if self.classes.is_empty() { Ok(()) } else { write!(f, "\n{}", Grid::new(&["class", "images"], rows).cut(20)) }
    }
}
