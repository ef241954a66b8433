//! The two networks, and their training. A batch is a matrix with a column for each row of the table.

use std::ops::Range;

use rand::RngExt;
use rarebag_machine::{GanLesson, Generator};
use rarebag_neural::{
    Activation, Adam, Mode, Network, Result, Tensor, gumbel, loss_as_fake, loss_as_real, normal, one_hot,
    softmax_blocks, tensor, values,
};
use rarebag_numeric::{
    hash::{Rng, below, rng},
    math::ln,
};

const BATCH: usize = 128;
/// The generator's and the discriminator's at the first step. They fall to zero, so that the two stop circling.
const RATES: [f32; 2] = [0.003, 0.009];
/// Blurs what the discriminator sees, so that it cannot pick out the few real rows one by one.
const INPUT_NOISE: f32 = 0.15;
const AVERAGING: f32 = 0.99;
const TEMPERATURE: f32 = 0.2;
/// Added to the logit of a slot that a class never takes.
const BARRED: f32 = -1e4;
const LEAST_NOISE: usize = 16;
const OFFSET_ROUNDS: usize = 20;

/// A lesson, laid out for the networks: numbers first, then every slot of every choice.
pub struct Layout<'a> {
    lesson: &'a GanLesson,
    numbers: usize,
    blocks: Vec<Range<usize>>,
    width: usize,
    noise: usize,
    /// For each class, what is added to each output.
    bars: Vec<Vec<f32>>,
}

/// Trains a GAN on a valid lesson. The result has the same bits on any machine.
///
/// # Errors
/// Names a fault that the tensor library found.
pub fn train_gan(lesson: &GanLesson, seed: u64) -> std::result::Result<Generator, String> {
    Layout::new(lesson).train(seed).map_err(|cause| format!("the GAN cannot be trained: {cause}"))
}

impl<'a> Layout<'a> {
    pub fn new(lesson: &'a GanLesson) -> Self {
        let (numbers, mut blocks) = (lesson.numbers(), Vec::<Range<usize>>::new());
        let mut width = numbers;
        for &slots in &lesson.choices {
            blocks.push(width..width + usize::from(slots));
            width += usize::from(slots);
        }
        let bars = lesson.classes.iter().map(|class| {
            let mut bars = Vec::from_iter((0..width).map(|output| if output < numbers { 0.0 } else { BARRED }));
            class.slots.indexed_iter().for_each(|((_, at), &slot)| bars[blocks[at].start + usize::from(slot)] = 0.0);
            bars
        });
        let noise = (numbers + blocks.len()).min(lesson.hidden).max(LEAST_NOISE);
        Self { lesson, numbers, width, noise, bars: bars.collect(), blocks }
    }

    fn classes(&self) -> usize {
        self.lesson.classes.len()
    }

    pub fn generator(&self, rng: &mut Rng) -> Network {
        let hidden = self.lesson.hidden;
        Network::dense(&[self.noise + self.classes(), hidden, hidden, self.width], Activation::Relu, rng)
    }

    fn train(&self, seed: u64) -> Result<Generator> {
        let (rng, hidden) = (&mut rng(seed), self.lesson.hidden);
        let mut generator = self.generator(rng);
        let mut discriminator =
            Network::dense(&[self.width + self.classes(), hidden, hidden, 1], Activation::Leaky, rng);
        let [mut generating, mut judging] = [&generator, &discriminator].map(|network| Adam::new(network, 0.0, 0.0));
        let mut average = generator.clone();
        for step in 0..self.lesson.steps {
            [generating.rate, judging.rate] = RATES.map(|rate| rate * (1.0 - step as f32 / self.lesson.steps as f32));
            let classes = Vec::from_iter((0..BATCH).map(|place| ((step * BATCH + place) % self.classes()) as u32));
            let logits = self.logits(&generator, &classes, Mode::Learn, rng)?;
            let rows = [tensor(self.real(&classes, rng), BATCH), softmax_blocks(&logits, &self.blocks, TEMPERATURE)?];
            let condition = one_hot(&classes, self.classes());
            let shown =
                |rows: Tensor| Tensor::cat(&[&(rows + normal(self.width, BATCH, INPUT_NOISE, rng))?, &condition], 0);
            let [real, fake] = rows.map(shown);
            let (on_real, fake) = (loss_as_real(&discriminator.forward(&real?, Mode::Learn)?)?, fake?);
            (on_real + loss_as_fake(&discriminator.forward(&fake.detach(), Mode::Learn)?)?)?.backward()?;
            judging.step(&mut discriminator);
            loss_as_real(&discriminator.forward(&fake, Mode::Frozen)?)?.backward()?;
            generating.step(&mut generator);
            // The average starts short, so that the untrained weights soon leave it.
            average.follow(&generator, AVERAGING.min(step as f32 / (step + 10) as f32));
        }
        Ok(Generator { weights: average.weights() })
    }

    fn real(&self, classes: &[u32], rng: &mut Rng) -> Vec<f32> {
        let (count, mut batch) = (classes.len(), vec![0.0; self.width * classes.len()]);
        for (place, &class) in classes.iter().enumerate() {
            let class = &self.lesson.classes[class as usize];
            let row = below(rng.random(), class.spans.nrows());
            for (number, [low, high]) in class.spans.row(row).iter().enumerate() {
                batch[number * count + place] = low + rng.random::<f32>() * (high - low);
            }
            for (block, &slot) in self.blocks.iter().zip(class.slots.row(row)) {
                batch[(block.start + usize::from(slot)) * count + place] = 1.0;
            }
        }
        batch
    }

    /// The generator's output, with Gumbel noise on the slots: a choice's highest is then a draw from its softmax.
    fn logits(&self, generator: &Network, classes: &[u32], mode: Mode, rng: &mut Rng) -> Result<Tensor> {
        let count = classes.len();
        let input = Tensor::cat(&[normal(self.noise, count, 1.0, rng), one_hot(classes, self.classes())], 0)?;
        let output = generator.forward(&input, mode)?;
        if self.blocks.is_empty() {
            return Ok(output);
        }
        let mut added = vec![0.0; self.numbers * count];
        added.extend(values(&gumbel(self.width - self.numbers, count, rng))?);
        for (output, added) in added.chunks_exact_mut(count).enumerate().skip(self.numbers) {
            added.iter_mut().zip(classes).for_each(|(added, &class)| *added += self.bars[class as usize][output]);
        }
        output + tensor(added, count)
    }

    fn highest(block: &Range<usize>, batch: &[f32], count: usize, place: usize) -> usize {
        let value = |output: &usize| batch[output * count + place];
        block.clone().max_by(|a, b| value(a).total_cmp(&value(b))).unwrap_or(block.start)
    }

    /// What to add to each of a class's outputs so that its slots are taken as often as by real rows.
    pub fn offsets(&self, generator: &Network, class: usize, count: usize, rng: &mut Rng) -> Result<Vec<f32>> {
        let (slots, mut due) = (&self.lesson.classes[class].slots, vec![0.0; self.width]);
        for ((_, at), &slot) in slots.indexed_iter() {
            due[self.blocks[at].start + usize::from(slot)] += count as f64 / slots.nrows() as f64;
        }
        let mut batch = values(&self.logits(generator, &vec![class as u32; count], Mode::Infer, rng)?)?;
        let mut offsets = Vec::from_iter(self.bars[class].iter().map(|&bar| if bar < 0.0 { f32::MIN } else { 0.0 }));
        for block in self.blocks.iter().cycle().take(OFFSET_ROUNDS * self.blocks.len()) {
            let mut taken = vec![0.0; block.len()];
            (0..count).for_each(|place| taken[Self::highest(block, &batch, count, place) - block.start] += 1.0);
            for (output, taken) in block.clone().zip(taken) {
                let shift = ln((due[output] + 1.0) / (taken + 1.0)) as f32;
                offsets[output] += shift;
                batch[output * count..][..count].iter_mut().for_each(|logit| *logit += shift);
            }
        }
        Ok(offsets)
    }

    /// `count` rows of a class, one after another: each has its numbers, then the slot of each choice.
    pub fn generate(
        &self,
        generator: &Network,
        (class, offsets): (usize, &[f32]),
        count: usize,
        rng: &mut Rng,
    ) -> Result<Vec<f32>> {
        let mut batch = values(&self.logits(generator, &vec![class as u32; count], Mode::Infer, rng)?)?;
        for (outputs, offset) in batch.chunks_exact_mut(count).zip(offsets) {
            outputs.iter_mut().for_each(|output| *output += offset);
        }
        let row = |place: usize| {
            let batch = &batch;
            let slot = move |block| (Self::highest(block, batch, count, place) - block.start) as f32;
            (0..self.numbers).map(move |number| batch[number * count + place]).chain(self.blocks.iter().map(slot))
        };
        Ok((0..count).flat_map(row).collect())
    }
}
