//! Draws images from a GAN's averaged generator.

use rarebag_neural::{Mode, Network, Result, product::transpose, values};
use rarebag_numeric::hash::{keyed, rng};

use crate::gan::Gan;
use crate::images::Images;

/// Images made at a time.
const BATCH: usize = 128;
/// Batches over which normalisation's moments are measured.
const MEASURED_BATCHES: usize = 32;

/// A generator that is ready to draw.
pub struct Sampler<'a> {
    gan: &'a Gan,
    generator: Network,
}

impl<'a> Sampler<'a> {
    /// The averaged weights never met a batch in training, so their moments are measured here.
    pub fn new(gan: &'a Gan) -> Result<Self> {
        let (mut generator, rng) = (gan.average.clone(), &mut rng(keyed(gan.settings.seed, 0)));
        if gan.settings.batch_norm {
            let batches = (0..MEASURED_BATCHES).map(|_| gan.noise(BATCH, &gan.draw_labels(BATCH, rng), rng));
            generator.measure(&batches.collect::<Result<Vec<_>>>()?)?;
        }
        Ok(Self { gan, generator })
    }

    /// `count` images. `labels` gives each one's class, and is empty unless the GAN is conditional.
    pub fn draw(&self, count: usize, labels: &[u32], seed: u64) -> Result<Images> {
        let (source, black, rng) = (&self.gan.source, self.gan.settings.black(), &mut rng(seed));
        let mut pixels = Vec::with_capacity(count * source.shape.values());
        for start in (0..count).step_by(BATCH) {
            let batch = BATCH.min(count - start);
            let noise = self.gan.noise(batch, labels.get(start..start + batch).unwrap_or_default(), rng)?;
            let by_feature = values(&self.generator.forward(&noise, Mode::Infer)?)?;
            let mut by_image = vec![0.0; by_feature.len()];
            transpose(&mut by_image, &by_feature, batch);
            pixels.extend(by_image.iter().map(|value| ((value - black) * (255.0 / (1.0 - black)) + 0.5) as u8));
        }
        let names = source.classes.iter().map(|class| class.name.clone()).collect();
        Ok(Images { shape: source.shape, pixels, labels: labels.to_vec(), names })
    }
}

/// `count` labels in order, with each class in proportion to its share. No shares give no labels.
pub fn apportion(shares: &[usize], count: usize) -> Vec<u32> {
    let (total, mut so_far, mut labels) = (shares.iter().sum::<usize>().max(1), 0, Vec::new());
    for (label, share) in (0..).zip(shares) {
        so_far += share;
        labels.resize((so_far * count + total / 2) / total, label);
    }
    labels
}
