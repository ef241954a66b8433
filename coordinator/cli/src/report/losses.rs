//! The page on an image GAN's training.

use rarebag_images::{Gan, Losses};

use super::{Page, chart::Chart};
use crate::summary::text::amount;

/// Each point of a curve is the mean of a run of steps.
const MOST_POINTS: usize = 250;

/// Both networks' loss curves.
pub fn on_losses(gan: &Gan, verdict: String, settings: &str) -> String {
    let (source, run) = (gan.source(), gan.losses().len().div_ceil(MOST_POINTS).max(1));
    let line = |of: fn(Losses) -> f32| {
        let runs = gan.losses().chunks(run).enumerate();
        runs.map(|(at, losses)| ((at * run + losses.len()) as f64, of(Losses::mean(losses)).into())).collect()
    };
    let page = Page {
        title: format!("A GAN on {} images, {}", amount(source.images as f64), source.shape),
        verdict,
        legend: vec![(0, "Discriminator".into()), (1, "Generator".into())],
        charts: vec![Chart::of_losses(&[line(|losses| losses.discriminator), line(|losses| losses.generator)])],
        footer: format!("Settings: {settings}."),
        ..Page::default()
    };
    page.to_string()
}
