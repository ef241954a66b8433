//! The flags that a checkpoint remembers.

use clap::ValueEnum;
use rarebag_images::Settings;

use super::{Usage, within};

#[derive(Clone, Copy, ValueEnum)]
enum Preset {
    /// 16 channels, for a CPU
    Narrow,
    /// 64 channels, as published; a step takes about 14 times as long
    Full,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Networks")]
pub struct SettingsFlags {
    /// Learn each class, so that `sample` can be asked for one
    #[arg(long)]
    conditional: bool,
    /// The networks' size [default: narrow]
    #[arg(long, value_name = "NAME")]
    preset: Option<Preset>,
    /// Any other size: the channels of the first convolution
    #[arg(long, value_name = "N", conflicts_with = "preset", value_parser = within(Settings::WIDTHS))]
    width: Option<usize>,
    /// Leave out batch normalisation
    #[arg(long)]
    no_batch_norm: bool,
    /// Halve images in the discriminator by max pooling, in place of strided convolution
    #[arg(long)]
    pooling: bool,
    /// End the generator in a sigmoid, in place of tanh
    #[arg(long)]
    sigmoid: bool,
    /// Leave out the noise that keeps the discriminator from winning outright
    #[arg(long)]
    no_input_noise: bool,
    /// Real images in a step [default: 128]
    #[arg(long, value_name = "N", value_parser = within(Settings::BATCHES))]
    batch: Option<usize>,
    /// Adam's learning rate [default: 0.0008 if narrow, 0.0002 if full]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    rate: Option<f32>,
    /// Equal images, flags and seeds give equal checkpoints [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

fn rate(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|&rate| Settings::is_rate(rate)).ok_or("a rate is above 0, and at most 1")
}

impl SettingsFlags {
    /// The settings of a new run, or else the stored ones, which no flag may contradict.
    pub fn settings(&self, stored: Option<Settings>) -> Result<Settings, Usage> {
        let base = stored.unwrap_or_default();
        let preset = self.preset.map(|preset| match preset {
            Preset::Narrow => Settings::NARROW,
            Preset::Full => Settings::FULL,
        });
        let width = self.width.or(preset).unwrap_or(base.width);
        let settings = Settings {
            width,
            conditional: base.conditional || self.conditional,
            batch_norm: base.batch_norm && !self.no_batch_norm,
            pooling: base.pooling || self.pooling,
            sigmoid: base.sigmoid || self.sigmoid,
            input_noise: base.input_noise && !self.no_input_noise,
            batch: self.batch.unwrap_or(base.batch),
            rate: self.rate.or(stored.map(|stored| stored.rate)).unwrap_or(Settings::rate_for(width)),
            seed: self.seed.unwrap_or(base.seed),
        };
        if stored.is_some_and(|stored| stored != settings) {
            return Err(Usage(format!(
                "--resume keeps the checkpoint's settings ({}); leave out the others",
                as_flags(base)
            )));
        }
        Ok(settings)
    }
}

/// The flags that give these settings.
pub fn as_flags(settings: Settings) -> String {
    let Settings { width, conditional, batch_norm, pooling, sigmoid, input_noise, batch, rate, seed } = settings;
    let switches = [
        (conditional, " --conditional"),
        (!batch_norm, " --no-batch-norm"),
        (pooling, " --pooling"),
        (sigmoid, " --sigmoid"),
        (!input_noise, " --no-input-noise"),
    ];
    let switches: String = switches.into_iter().filter_map(|(is_on, flag)| is_on.then_some(flag)).collect();
    format!("--width {width} --batch {batch} --rate {rate} --seed {seed}{switches}")
}
