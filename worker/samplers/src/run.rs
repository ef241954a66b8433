//! Runs a chain. Several tables go through it side by side, so that their GANs can be trained as one wave.

use ndarray::{CowArray, Ix2};
use rarebag_machine::{GanLesson, Generator};
use rarebag_numeric::hash::keyed;
use rayon::prelude::*;

use crate::{
    Chain, Data, Effect, Resampled, SampleError, Sampler,
    job::Job,
    over::gan::{Pupil, train_gan},
};

/// Trains a generator on each lesson, from one seed, as [`train_gan`] does.
pub type Teacher<'a, E> = &'a mut dyn FnMut(&[&GanLesson], u64) -> Result<Vec<Generator>, E>;

impl Chain {
    /// Resamples a table.
    ///
    /// # Errors
    /// The table is unusable, or a strategy does not suit it.
    pub fn resample(&self, data: Data, seed: u64) -> Result<Resampled, SampleError> {
        let mut here = |lessons: &[&GanLesson], seed| {
            lessons.iter().map(|lesson| train_gan(lesson, seed).map_err(SampleError::Data)).collect()
        };
        Ok(self.resample_all(&[data], seed, &|_| (), &mut here)?.remove(0))
    }

    /// As [`Self::resample`] for each table, calling `starting` before each step, and with GANs trained by `teach`.
    pub fn resample_all<E: From<SampleError>>(
        &self,
        tables: &[Data],
        seed: u64,
        starting: &dyn Fn(&Sampler),
        teach: Teacher<E>,
    ) -> Result<Vec<Resampled>, E> {
        self.0.iter().try_for_each(|step| step.check()).map_err(SampleError::Setting)?;
        tables.iter().try_for_each(Data::check)?;
        let cells: Vec<CowArray<f32, Ix2>> = tables.iter().map(|data| data.cells.as_standard_layout()).collect();
        if cells.iter().any(|cells| cells.fold(false, |found, cell| found | cell.is_infinite())) {
            return Err(SampleError::Data("a cell is infinite; make it missing or finite".into()).into());
        }
        let standard = tables.iter().zip(&cells).map(|(&Data { text, classes, weights, .. }, cells)| Data {
            cells: cells.view(),
            text,
            classes,
            weights,
        });
        let tables: Vec<Data> = standard.collect();
        starting(&self.0.first().ok_or(SampleError::Setting("a chain needs at least one sampler".into()))?.sampler);
        let mut results = self.run(0, &tables, seed, teach)?;
        for (index, step) in self.0.iter().enumerate().skip(1) {
            starting(&step.sampler);
            let before = || results.iter().zip(&tables);
            let rows: Vec<_> = before().map(|(result, data)| (result.cells(data), result.classes(data))).collect();
            let between = before().zip(&rows).map(|((result, data), (cells, classes))| Data {
                cells: cells.view(),
                text: data.text,
                classes,
                weights: result.weights.as_deref(),
            });
            let between: Vec<Data> = between.collect();
            between.iter().try_for_each(Data::check)?;
            let next = self.run(index, &between, seed, teach)?;
            results = results.iter().zip(next).map(|(result, next)| result.then(next)).collect();
        }
        Ok(results)
    }

    fn run<E: From<SampleError>>(
        &self,
        index: usize,
        tables: &[Data],
        seed: u64,
        teach: Teacher<E>,
    ) -> Result<Vec<Resampled>, E> {
        let (step, seed) = (&self.0[index], keyed(seed, index as u64));
        let jobs: Vec<Job> = tables.iter().map(|&data| Job::new(data, !step.unscaled, seed)).collect();
        let plans = jobs.par_iter().map(|job| {
            let strategy = self.strategy(index, &job.counts());
            let (targets, balance) = strategy.plan(job, step.sampler.effect(), step.times.unwrap_or(1.0))?;
            let pupil: Option<Pupil> =
                if let Sampler::Gan(gan) = &step.sampler { gan.prepare(job, &targets)? } else { None };
            Ok((targets, balance, pupil))
        });
        let plans: Vec<_> = plans.collect::<Result<_, SampleError>>()?;
        let lessons: Vec<&GanLesson> = plans.iter().flat_map(|plan| &plan.2).map(|pupil| &pupil.lesson).collect();
        let mut generators = if lessons.is_empty() { Vec::new() } else { teach(&lessons, seed)? }.into_iter();
        let generators: Vec<_> = plans.iter().map(|plan| plan.2.as_ref().and_then(|_| generators.next())).collect();
        let results =
            plans.into_par_iter().zip(generators).zip(&jobs).map(|(((targets, balance, pupil), generator), job)| {
                let mut change = match pupil.zip(generator) {
                    Some((pupil, generator)) => pupil.sample(&generator, &targets)?,
                    None => step.sampler.sample(job, &targets),
                };
                if step.sampler.effect() == Effect::Cleans && !step.may_empty {
                    job.restore_emptied(&mut change.copied);
                }
                Ok(Resampled { balance, ..job.finish(change) })
            });
        Ok(results.collect::<Result<_, SampleError>>()?)
    }
}
