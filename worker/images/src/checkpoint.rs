//! The checkpoint file, as `docs/images.md` specifies it.

use std::path::Path;

use rarebag_neural::Plan;
use serde::{Deserialize, Serialize};

use crate::design::Settings;
use crate::gan::{Gan, Losses, Source};
use crate::images::Class;

const MAGIC: &[u8; 8] = b"RAREGAN\0";
const VERSION: u32 = 1;

/// Why bytes are not a usable checkpoint.
#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    /// The magic number is absent.
    #[error("not a checkpoint; `rarebag images train` writes one")]
    NotACheckpoint,
    /// A later release wrote it.
    #[error("the checkpoint has format version {0}, and this release reads version {VERSION}; upgrade rarebag")]
    Version(u32),
    /// The bytes have changed since they were written.
    #[error("the checkpoint is damaged or cut short ({0}); copy it again, or train again")]
    Damaged(&'static str),
}

#[derive(Deserialize, Serialize)]
struct Header {
    settings: Settings,
    source: Source,
    steps: u32,
    planned_steps: usize,
}

impl Header {
    /// The numbers that must follow, if the header is sound.
    fn numbers(&self) -> Option<usize> {
        let Self { settings, source: Source { shape, classes, images, .. }, .. } = self;
        // `sample` names a folder after each class.
        let is_class = |Class { name, images }: &Class| {
            Path::new(name).file_name() == Some(name.as_ref()) && (1..=self.source.images).contains(images)
        };
        let has_classes = settings.conditional != classes.is_empty() && classes.len() <= Class::MOST;
        let has_images = shape.is_supported() && (1..=u32::MAX as usize).contains(images);
        (settings.is_valid() && has_images && has_classes && classes.iter().all(is_class)).then(|| {
            let count = |plans: Vec<Plan>| plans.into_iter().map(Plan::parameters).sum::<usize>();
            4 * count(settings.generator(*shape, classes.len()))
                + 3 * count(settings.discriminator(*shape, classes.len()))
                + 2 * self.steps as usize
        })
    }
}

impl Gan {
    /// The checkpoint's bytes: all that is needed to sample, or to go on as if training had not stopped.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (settings, source, planned_steps) = (self.settings, self.source.clone(), self.planned_steps);
        let header = Header { settings, source, steps: self.losses.len() as u32, planned_steps };
        let json = serde_json::to_vec(&header).expect("a header has no maps");
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &(json.len() as u32).to_le_bytes(), &json].concat();
        bytes.reserve(4 * header.numbers().unwrap_or(0) + 4);
        let mut put = |numbers: &[f32]| bytes.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        put(&self.average.weights());
        for learner in [&self.generator, &self.discriminator] {
            [&learner.network.weights()[..], &learner.adam.means, &learner.adam.squares].into_iter().for_each(&mut put);
        }
        self.losses.iter().for_each(|losses| put(&[losses.discriminator, losses.generator]));
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// Whether a file that starts with these bytes claims to be a checkpoint.
    pub fn is_checkpoint(start: &[u8]) -> bool {
        start.starts_with(MAGIC)
    }

    /// Reads and validates a checkpoint.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, CheckpointError> {
        use CheckpointError::{Damaged, NotACheckpoint, Version};
        let (body, checksum) = bytes.split_last_chunk().filter(|_| Self::is_checkpoint(bytes)).ok_or(NotACheckpoint)?;
        if crc32fast::hash(body).to_le_bytes() != *checksum {
            return Err(Damaged("its checksum does not match"));
        }
        let (start, rest) = body.split_at_checked(16).ok_or(Damaged("it ends early"))?;
        let [version, length] = [2, 3].map(|word| u32::from_le_bytes(start.as_chunks().0[word]));
        if version != VERSION {
            return Err(Version(version));
        }
        let (json, numbers) = rest.split_at_checked(length as usize).ok_or(Damaged("it ends early"))?;
        let header: Header = serde_json::from_slice(json).map_err(|_| Damaged("its header cannot be read"))?;
        if header.numbers().is_none_or(|count| 4 * count != numbers.len()) {
            return Err(Damaged("its parts do not agree"));
        }
        let mut numbers = numbers.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        if !numbers.clone().all(f32::is_finite) {
            return Err(Damaged("a weight is not a number"));
        }

        let mut gan = Self::untrained(header.settings, header.source, header.planned_steps);
        let mut take = |count: usize| Vec::from_iter(numbers.by_ref().take(count));
        gan.average.set_weights(&take(gan.average.parameters()));
        for learner in [&mut gan.generator, &mut gan.discriminator] {
            let count = learner.network.parameters();
            learner.network.set_weights(&take(count));
            (learner.adam.means, learner.adam.squares, learner.adam.steps) =
                (take(count), take(count), header.steps.into());
        }
        let losses = |&[discriminator, generator]: &[f32; 2]| Losses { discriminator, generator };
        gan.losses = take(2 * header.steps as usize).as_chunks().0.iter().map(losses).collect();
        Ok(gan)
    }
}
