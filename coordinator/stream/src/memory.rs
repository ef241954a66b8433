//! The latest chunks, thinned as they age. A rare class keeps its rows far longer than an abundant one.

use std::collections::VecDeque;
use std::sync::Arc;

use rarebag_numeric::hash::{keyed, unit};
use serde::{Deserialize, Serialize};

use crate::rows::Rows;

/// The most chunks that are remembered.
const HORIZON: usize = 256;

/// What is left of one chunk.
#[derive(Serialize, Deserialize)]
pub struct Remembered {
    rows: Arc<Rows>,
    /// A uniform number for each row. A row is in every sample whose chance is above it.
    draws: Vec<f32>,
    /// The rows that each class had before any thinning.
    counts: Vec<usize>,
}

/// A row with `n` rows of its class from its chunk on is kept with a chance of at least `quota / n`. So any window of
/// latest chunks still holds an even sample of `quota` rows of each class, and memory grows with the logarithm of age.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    /// The latest first.
    chunks: VecDeque<Arc<Remembered>>,
}

/// The latest few chunks, seen as one class against the rest.
pub struct Window {
    chunks: Vec<Arc<Remembered>>,
    class: u16,
    /// The rows of other classes and of this one, before any thinning.
    pub counts: [usize; 2],
}

impl Remembered {
    fn sides(&self, class: u16) -> [usize; 2] {
        let own = self.counts.get(usize::from(class)).copied().unwrap_or(0);
        [self.counts.iter().sum::<usize>() - own, own]
    }

    /// The rows that a sample holds, given each class's chance.
    fn sample(&self, chance: impl Fn(u16) -> f32) -> Vec<u32> {
        let (mut rows, mut count) = (vec![0; self.draws.len() + 1], 0);
        for (row, (&draw, &class)) in self.draws.iter().zip(&self.rows.classes).enumerate() {
            rows[count] = row as u32;
            count += usize::from(draw < chance(class));
        }
        rows.truncate(count);
        rows
    }
}

impl Memory {
    /// Adds a chunk whose classes are all below `classes`.
    pub fn push(&mut self, rows: Arc<Rows>, classes: usize, quota: usize, seed: u64) {
        let mut counts = vec![0; classes];
        rows.classes.iter().for_each(|&class| counts[usize::from(class)] += 1);
        let draws = (0..rows.len() as u64).map(|row| (unit(keyed(seed, row)) as f32).min(1f32.next_down())).collect();
        self.chunks.push_front(Remembered { rows, draws, counts }.into());
        self.chunks.truncate(HORIZON);
        let mut since = vec![0; classes];
        for (age, chunk) in self.chunks.iter_mut().enumerate() {
            since.iter_mut().zip(&chunk.counts).for_each(|(since, count)| *since += count);
            if age.is_power_of_two() && since.iter().any(|&since| since > quota) {
                let chances: Vec<f32> = since.iter().map(|&since| quota as f32 / since as f32).collect();
                let kept = chunk.sample(|class| chances[usize::from(class)]);
                let draws = kept.iter().map(|&row| chunk.draws[row as usize]).collect();
                *chunk = Remembered { rows: chunk.rows.pick(&kept).into(), draws, counts: chunk.counts.clone() }.into();
            }
        }
    }

    pub fn len(&self) -> usize {
        self.chunks.len()
    }

    /// The fewest latest chunks whose rows of other classes and of `class` are `enough`; or else all.
    pub fn reach(&self, class: u16, enough: impl Fn([usize; 2]) -> bool) -> usize {
        let mut sums = [0, 0];
        let is_enough = |chunk: &Arc<Remembered>| {
            let sides = chunk.sides(class);
            sums = [sums[0] + sides[0], sums[1] + sides[1]];
            enough(sums)
        };
        self.chunks.iter().position(is_enough).map_or(self.len(), |last| last + 1)
    }

    pub fn window(&self, class: u16, length: usize) -> Window {
        let chunks: Vec<_> = self.chunks.iter().take(length).cloned().collect();
        let counts = [0, 1].map(|side| chunks.iter().map(|chunk| chunk.sides(class)[side]).sum());
        Window { chunks, class, counts }
    }
}

impl Window {
    pub fn len(&self) -> usize {
        self.chunks.len()
    }

    /// Draws each row with its side's chance, which must not expect more rows than the memory's quota.
    pub fn sample(&self, chances: [f32; 2]) -> Rows {
        let expected = chances[0] * self.counts[0] as f32 + chances[1] * self.counts[1] as f32;
        let mut rows = Rows::with_capacity(self.chunks[0].rows.columns.len(), (expected * 1.1) as usize);
        for chunk in &self.chunks {
            rows.append(&chunk.rows, &chunk.sample(|class| chances[usize::from(class == self.class)]));
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_changes_no_sample_within_the_quota_and_keeps_rare_rows() {
        let (mut thinned, mut whole) = (Memory::default(), Memory::default());
        for chunk in 0..300 {
            let classes = (0..200).map(|row| u16::from(row == 0)).collect();
            let rows =
                Arc::new(Rows { columns: vec![(0..200).map(|row| (chunk * 200 + row) as f32).collect()], classes });
            thinned.push(rows.clone(), 2, 400, chunk);
            whole.push(rows, 2, usize::MAX, chunk);
        }
        for length in [1, 3, 40, HORIZON] {
            let [one, other] = [&thinned, &whole].map(|memory| memory.window(1, length));
            let chances = one.counts.map(|count| (400.0 / count as f32).min(1.0));
            let sample = one.sample(chances);
            assert_eq!(sample.columns, other.sample(chances).columns);
            assert_eq!(sample.targets(1).iter().sum::<f32>(), length as f32);
        }
        assert!(thinned.chunks.iter().map(|chunk| chunk.draws.len()).sum::<usize>() < 4000);
    }
}
