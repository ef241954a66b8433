//! The two networks, and a step of their training.

use rand::RngExt;
use rarebag_neural::{
    Adam, Mode, Network, Result, Tensor, loss_as_fake, loss_as_real, normal, one_hot, product::transpose, tensor,
};
use rarebag_numeric::hash::{Rng, keyed, rng};
use serde::{Deserialize, Serialize};

use crate::design::{NOISE, Settings};
use crate::haze::Haze;
use crate::images::{Class, Images, Shape};

const DEVIATION: f32 = 0.02;
const BETA1: f32 = 0.5;
/// The generator's average spans about this share of the steps so far.
const AVERAGED_SHARE: f32 = 0.05;
const MOST_AVERAGED_STEPS: f32 = 1000.0;

/// The images that a GAN learns from, in brief.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Source {
    /// Their shape.
    pub shape: Shape,
    /// How many there are.
    pub images: usize,
    /// The classes that the GAN is conditioned on, if any.
    pub classes: Vec<Class>,
    pixels_checksum: u32,
    labels_checksum: u32,
}

impl Source {
    fn of(images: &Images, conditional: bool) -> (Self, Vec<Vec<usize>>) {
        let (classes, members) = if conditional { images.by_class() } else { Default::default() };
        let order: Vec<u8> = members.iter().flatten().flat_map(|&image| (image as u32).to_le_bytes()).collect();
        let (pixels_checksum, labels_checksum) = (crc32fast::hash(&images.pixels), crc32fast::hash(&order));
        (Self { shape: images.shape, images: images.count(), classes, pixels_checksum, labels_checksum }, members)
    }

    /// Whether these are the same images, whatever their labels.
    pub fn is(&self, images: &Images) -> bool {
        (images.shape, images.count(), crc32fast::hash(&images.pixels))
            == (self.shape, self.images, self.pixels_checksum)
    }
}

/// The losses of one step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Losses {
    /// It is ln 4 when the discriminator can only guess.
    pub discriminator: f32,
    /// It is ln 2 then.
    pub generator: f32,
}

impl Losses {
    /// The mean over some steps.
    pub fn mean(steps: &[Self]) -> Self {
        let mean = |of: fn(&Self) -> f32| steps.iter().map(of).sum::<f32>() / steps.len().max(1) as f32;
        Self { discriminator: mean(|step| step.discriminator), generator: mean(|step| step.generator) }
    }
}

/// Why training cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum TrainError {
    /// A run was resumed on other images.
    #[error("these are not the images and labels that the checkpoint learnt from; give those, or leave out --resume")]
    OtherImages,
    /// A loss is no longer a number.
    #[error("training diverged at step {0}; start again with a lower --rate")]
    Diverged(usize),
    /// Tensors do not fit together.
    #[error(transparent)]
    Tensors(#[from] rarebag_neural::Error),
}

/// A GAN at some step of its training.
pub struct Gan {
    pub(crate) settings: Settings,
    pub(crate) source: Source,
    /// The steps that its run is to take in all.
    pub planned_steps: usize,
    pub(crate) losses: Vec<Losses>,
    pub(crate) generator: Learner,
    pub(crate) discriminator: Learner,
    /// The moving average of the generator, which draws the samples.
    pub(crate) average: Network,
}

pub(crate) struct Learner {
    pub network: Network,
    pub adam: Adam,
}

impl Learner {
    fn descend(&mut self, loss: Tensor) -> Result<f32> {
        loss.backward()?;
        self.adam.step(&mut self.network);
        loss.to_scalar()
    }
}

impl Gan {
    /// An untrained GAN for these images, which must have labels if it is conditional.
    pub fn new(settings: Settings, images: &Images, planned_steps: usize) -> Self {
        assert!(settings.is_valid() && images.shape.is_supported() && images.count() > 0);
        assert!(!settings.conditional || images.labels.len() == images.count());
        Self::untrained(settings, Source::of(images, settings.conditional).0, planned_steps)
    }

    pub(crate) fn untrained(settings: Settings, source: Source, planned_steps: usize) -> Self {
        let (shape, classes, mut rng) = (source.shape, source.classes.len(), rng(settings.seed));
        let plans = [settings.generator(shape, classes), settings.discriminator(shape, classes)];
        let [generator, discriminator] = plans.map(|plans| {
            let network = Network::new(&plans, |_| DEVIATION, &mut rng);
            Learner { adam: Adam::new(&network, settings.rate, BETA1), network }
        });
        let average = generator.network.clone();
        Self { settings, source, planned_steps, losses: Vec::new(), generator, discriminator, average }
    }

    /// Its settings.
    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// What it learns from.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The losses of each step so far.
    pub fn losses(&self) -> &[Losses] {
        &self.losses
    }

    /// The weights of both networks.
    pub fn parameters(&self) -> usize {
        self.generator.network.parameters() + self.discriminator.network.parameters()
    }

    /// The generator's input for `count` images. `labels` is empty unless the GAN is conditional.
    pub(crate) fn noise(&self, count: usize, labels: &[u32], rng: &mut Rng) -> Result<Tensor> {
        let noise = normal(NOISE, count, 1.0, rng);
        if labels.is_empty() { Ok(noise) } else { Tensor::cat(&[noise, one_hot(labels, self.source.classes.len())], 0) }
    }

    /// Each class equally often, so that a rare one is learnt as well as the rest.
    pub(crate) fn draw_labels(&self, count: usize, rng: &mut Rng) -> Vec<u32> {
        let classes = self.source.classes.len() as u32;
        if classes == 0 { Vec::new() } else { (0..count).map(|_| rng.random_range(0..classes)).collect() }
    }
}

/// The discriminator's logit that each image is a real one of its class.
pub(crate) fn judge(discriminator: &Network, images: &Tensor, labels: &[u32], mode: Mode) -> Result<Tensor> {
    let logits = discriminator.forward(images, mode)?;
    if labels.is_empty() {
        return Ok(logits);
    }
    let classes = logits.dim(0)? - 1;
    logits.narrow(0, 0, 1)? + (logits.narrow(0, 1, classes)? * one_hot(labels, classes))?.sum_keepdim(0)?
}

/// A GAN with its images.
pub struct Trainer<'a> {
    /// The GAN so far.
    pub gan: Gan,
    images: &'a Images,
    /// Each class's images.
    members: Vec<Vec<usize>>,
    haze: Option<Haze>,
}

impl<'a> Trainer<'a> {
    /// Fails unless `gan` was made for these images.
    pub fn new(gan: Gan, images: &'a Images) -> std::result::Result<Self, TrainError> {
        let (source, members) = Source::of(images, gan.settings.conditional);
        let haze = gan.settings.input_noise.then(|| gan.losses.iter().fold(Haze::THICKEST, Haze::after));
        if source == gan.source { Ok(Self { gan, images, members, haze }) } else { Err(TrainError::OtherImages) }
    }

    /// Trains the discriminator on one batch, and then the generator. The step's number seeds its draws.
    pub fn step(&mut self) -> std::result::Result<Losses, TrainError> {
        let (step, batch) = (self.gan.losses.len() + 1, self.gan.settings.batch);
        let rng = &mut rng(keyed(self.gan.settings.seed, step as u64));
        let labels = self.gan.draw_labels(batch, rng);
        let (real, noise) = (self.draw_real(&labels, rng), self.gan.noise(batch, &labels, rng)?);
        let Gan { generator, discriminator, average, settings, .. } = &mut self.gan;

        let (mut real, mut fake) = (real, generator.network.forward(&noise, Mode::Learn)?);
        if let Some(Haze(deviation)) = self.haze.filter(|haze| haze.0 > 0.0) {
            // The loss is a sum over the two batches, so one draw serves both.
            let haze = normal(real.dim(0)?, batch, deviation * (1.0 - settings.black()), rng);
            (real, fake) = ((real + &haze)?, (fake + &haze)?);
        }
        // Two batches, so that neither kind is normalised by the other's moments.
        let on_real = loss_as_real(&judge(&discriminator.network, &real, &labels, Mode::Learn)?)?;
        let on_fake = loss_as_fake(&judge(&discriminator.network, &fake.detach(), &labels, Mode::Learn)?)?;
        let losses = Losses {
            discriminator: discriminator.descend((on_real + on_fake)?)?,
            generator: generator.descend(loss_as_real(&judge(
                &discriminator.network,
                &fake,
                &labels,
                Mode::Frozen,
            )?)?)?,
        };
        if !(losses.discriminator + losses.generator).is_finite() {
            return Err(TrainError::Diverged(step));
        }
        average.follow(&generator.network, 1.0 - 1.0 / (step as f32 * AVERAGED_SHARE).clamp(1.0, MOST_AVERAGED_STEPS));
        self.haze = self.haze.map(|haze| haze.after(&losses));
        self.gan.losses.push(losses);
        Ok(losses)
    }

    fn draw_real(&self, labels: &[u32], rng: &mut Rng) -> Tensor {
        let (batch, black, length) = (self.gan.settings.batch, self.gan.settings.black(), self.images.shape.values());
        let mut by_image = Vec::with_capacity(batch * length);
        for example in 0..batch {
            let image = match labels.get(example).map(|&label| &self.members[label as usize]) {
                Some(members) => members[rng.random_range(0..members.len())],
                None => rng.random_range(0..self.images.count()),
            };
            by_image
                .extend(self.images.get(image).iter().map(|&value| black + f32::from(value) * ((1.0 - black) / 255.0)));
        }
        let mut by_feature = vec![0.0; by_image.len()];
        transpose(&mut by_feature, &by_image, length);
        tensor(by_feature, batch)
    }
}
