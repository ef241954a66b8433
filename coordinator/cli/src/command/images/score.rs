//! `rarebag images score`

use std::{fmt, path::PathBuf};

use anyhow::ensure;
use rarebag_images::{Coverage, HeldOut, Images, Parzen, Sampler, Share, apportion, k_means};
use serde::Serialize;

use super::{DataFlags, within};
use crate::{
    command::{console::Console, progress::Bar},
    images::{Place, open_checkpoint},
    summary::text::{Grid, amount, percent},
};

const VALIDATION_IMAGES: usize = 1000;
/// Test images whose nearest training image is looked up.
const CLASSIFIED_IMAGES: usize = 2000;
const LEAST_IMAGES_PER_CENTRE: usize = 5;

/// Give the Parzen score beside two controls, the classes covered, and a check for copies
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rarebag images score images.rgan train-images-idx3-ubyte.gz --test t10k-images-idx3-ubyte.gz"
)]
pub struct Score {
    /// A checkpoint that `images train` wrote from IMAGES
    checkpoint: PathBuf,
    #[command(flatten)]
    data: DataFlags,
    /// Images that the GAN has not seen [default: a t10k file in the folder IMAGES, or those that --first left]
    #[arg(long, value_name = "IMAGES")]
    test: Option<PathBuf>,
    /// Images to draw; published scores use the default
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = within(1..=50_000))]
    samples: usize,
    /// Leave out the scores of real images and of k-means centres, which take most of the time
    #[arg(long)]
    no_controls: bool,
    /// Equal seeds give equal samples
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
}

impl Score {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let (gan, bar) = (open_checkpoint(&self.checkpoint)?, Bar::new(console, "reading"));
        let (source, name) = (gan.source(), self.data.data.display());
        let mut training = self.data.place()?.read_as(source.shape)?;
        let rest = training.split_off(source.images);
        ensure!(source.is(&training), "{name} is not what the GAN learnt from; give that, and other images as --test");
        let test = self.test.as_ref().map(|path| Place::of(path, None)).transpose()?;
        let test =
            test.or_else(|| Place::of_test_in(&self.data.data)).map(|place| place.read_as(source.shape)).transpose()?;
        let is_seen = |test: &Images| test.pixels.starts_with(&training.pixels);
        ensure!(
            !test.as_ref().is_some_and(is_seen),
            "--test holds the training images; give images that the GAN has not seen"
        );
        let held_out = hold_out(rest, test)?;

        bar.say("scoring the samples");
        let labels = apportion(&Vec::from_iter(source.classes.iter().map(|class| class.images)), self.samples);
        let samples = Sampler::new(&gan)?.draw(self.samples, &labels, self.seed)?;
        let generated = Parzen::of(&samples, &held_out);
        let coverage = Coverage::of(&samples, &training, &held_out.test.spaced(CLASSIFIED_IMAGES));
        let controls = (!self.no_controls).then(|| {
            bar.say("scoring the controls");
            let centres = k_means(&training, self.samples.min(training.count().div_ceil(LEAST_IMAGES_PER_CENTRE)));
            (Parzen::of(&training.spaced(self.samples), &held_out), Parzen::of(&centres, &held_out))
        });
        drop(bar);
        let ((real, k_means), HeldOut { validation, test }) = (controls.unzip(), held_out);
        let (steps, validation_images, test_images) = (gan.losses().len(), validation.count(), test.count());
        console.summary(&Summary { steps, validation_images, test_images, generated, real, k_means, coverage })
    }
}

/// The width is chosen on images that training left, as published. Where one set must do for both, it is split.
fn hold_out(mut rest: Images, test: Option<Images>) -> anyhow::Result<HeldOut> {
    let mut only = match test {
        Some(test) if rest.count() > 0 => {
            rest.split_off(VALIDATION_IMAGES);
            return Ok(HeldOut { validation: rest, test });
        }
        Some(test) => test,
        None => rest,
    };
    ensure!(only.count() >= 2, "a score needs two or more images that the GAN has not seen; give them as --test");
    let test = only.split_off(VALIDATION_IMAGES.min(only.count() / 2));
    Ok(HeldOut { validation: only, test })
}

#[derive(Serialize)]
struct Summary {
    steps: usize,
    validation_images: usize,
    test_images: usize,
    generated: Parzen,
    real: Option<Parzen>,
    k_means: Option<Parzen>,
    #[serde(flatten)]
    coverage: Coverage,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [steps, test, validation] =
            [self.steps, self.test_images, self.validation_images].map(|n| amount(n as f64));
        writeln!(
            f,
            "Parzen log-likelihood of {test} test images after {steps} steps, with sigma chosen on {validation} others:\n"
        )?;
        let row = |(name, score): (&str, Option<Parzen>)| {
            let Parzen { log_likelihood: mean, standard_error: error, sigma, samples } = score?;
            Some(vec![
                name.into(),
                amount(samples as f64),
                format!("{sigma:.3}"),
                format!("{mean:.1}"),
                format!("{error:.1}"),
            ])
        };
        let scores = [("generated", Some(self.generated)), ("real", self.real), ("k-means centres", self.k_means)];
        let header = ["samples", "count", "sigma", "score", "standard error"];
        writeln!(f, "{}", Grid::new(&header, scores.into_iter().filter_map(row)))?;

        let Coverage { classes, classifier_accuracy, generated_distance, test_distance } = &self.coverage;
        writeln!(f, "The median distance to the nearest training image is {generated_distance:.2} for a sample,")?;
        writeln!(f, "and {test_distance:.2} for a test image. Copies would lie much nearer.")?;
        if classes.is_empty() {
            return Ok(());
        }
        let covered = classes.iter().filter(|share| share.generated > 0.0).count();
        let accuracy =
            classifier_accuracy.map(|share| format!(", which is right for {} of test images", percent(share)));
        let accuracy = accuracy.unwrap_or_default();
        writeln!(f, "\n{covered} of {} classes appear, by the nearest training image{accuracy}:\n", classes.len())?;
        let is_asked = classes.iter().any(|share| share.as_asked.is_some());
        let row = |share: &Share| {
            let shares = [share.real, share.generated].into_iter().chain(share.as_asked).map(percent);
            [share.class.clone()].into_iter().chain(shares).collect()
        };
        let header = &["class", "real", "generated", "as asked"][..3 + usize::from(is_asked)];
        write!(f, "{}", Grid::new(header, classes.iter().map(row)).cut(40))
    }
}
