//! How much memory a job will take. The constants are fitted to measured peaks.

use rarebag_table::{Census, Memory};

use super::{Wants, quota::Quota};
use crate::{Method, TrainError, machines, recipe};

/// The program, and then each thread's buffers.
const FIXED: (f64, f64) = (25e6, 10e6);
/// For each row held: its label, fold, hash and so on; and more where it has a group or a time.
const ROW: (f64, f64) = (50.0, 50.0);
/// For each feature of a row that is not on disk, with what reading leaves behind.
const HELD_CELL: f64 = 5.5;
/// For each row in any chunk, and for each of its cells.
const POOLED: (f64, f64) = (40.0, 1.5);
/// For each row of a member that is being fitted.
const FITTED_ROW: f64 = 40.0;
/// For each of that row's cells: as a bin; as a value, for a learner that is no tree; and copied by a sampler.
const FITTED_CELL: (f64, f64, f64) = (1.3, 15.0, 20.0);
/// For each member and each row that judges it.
const JUDGED: f64 = 10.0;
/// The allocator keeps some memory that has been freed.
const SLACK: f64 = 1.1;
/// Members that are fitted at once, if there are as many threads.
const MEMBERS_AT_ONCE: usize = 5;

/// The rows that a job holds, and the size of its chunks.
pub(super) struct Load<'a> {
    wants: Wants<'a>,
    rows: f64,
    /// The rows of the smallest class; in regression, a number that gives chunks of the same size.
    rare_rows: f64,
    is_sample: bool,
}

impl<'a> Load<'a> {
    /// The worst case.
    pub fn of_unknown_classes(wants: Wants<'a>, rows: u64) -> Self {
        Self { wants, rows: rows as f64, rare_rows: rows as f64 / 2.0, is_sample: false }
    }

    pub fn new(wants: Wants<'a>, census: &Census, quota: Option<&Quota>) -> Self {
        let rows = quota.map_or(census.rows() as f64, Quota::rows);
        let rare_rows = match census.classes() {
            [a, b] => quota.map_or(a.rows.min(b.rows) as f64, Quota::fewest),
            [] => rows / 10.0,
            _ => rows / 2.0,
        };
        Self { wants, rows, rare_rows, is_sample: quota.is_some() }
    }

    pub fn cells(&self) -> f64 {
        self.rows * self.wants.width as f64
    }

    /// The peak if features are on disk.
    pub fn spilled(&self) -> Memory {
        let Wants { roles, methods, is_compared, .. } = self.wants;
        let has_units = roles.group.is_some() || roles.time.is_some();
        let held = self.rows * (ROW.0 + if has_units { ROW.1 } else { 0.0 }) * if is_compared { 2.0 } else { 1.0 };
        let baseline = is_compared.then_some(&Method::Plain);
        let fitting = methods.iter().chain(baseline).map(|method| self.fitting(method)).fold(0.0, f64::max);
        let transformed = self.wants.settings.features.bytes(self.rows, self.wants.width as f64);
        let fixed = FIXED.0 + FIXED.1 * rayon::current_num_threads() as f64;
        Memory::of_bytes((fixed + SLACK * (held + fitting + transformed)) as u64)
    }

    fn fitting(&self, method: &Method) -> f64 {
        let (Wants { settings, roles, .. }, width) = (self.wants, self.wants.width as f64);
        let ratios = settings.ratios.iter().flatten().map(|ratio| ratio.abundant_per_rare() * self.rare_rows);
        let abundant = ratios.reduce(f64::max).unwrap_or_else(|| match method {
            Method::Focused if self.is_sample => 1.25 * (self.rows - self.rare_rows) / recipe::SAMPLE_CHUNKS,
            Method::Focused => 1.25 * recipe::abundant_per_chunk(self.rare_rows, self.rows, settings.effort),
            _ => 5.0 * self.rare_rows,
        });
        let chunk = if method.can_sample() { (self.rare_rows + abundant).min(self.rows) } else { self.rows };
        let members = settings.members.unwrap_or(match method {
            Method::Focused => 3,
            Method::BalancedForest | Method::UnderBagging => 100,
            _ => 10,
        }) as f64;
        let pooled = (chunk * members).min(self.rows);
        let judging = if *method == Method::Focused { chunk / 4.0 } else { (10.0 * self.rare_rows).max(100_000.0) };
        let cell = match method {
            Method::Resample(_) | Method::SmoteBagging => FITTED_CELL.2,
            _ if roles.bag.is_some() => FITTED_CELL.2,
            _ if settings.learner.is_some_and(|learner| machines::kind(settings, learner).is_some()) => FITTED_CELL.1,
            _ => FITTED_CELL.0,
        };
        // GANs are trained as one wave, so every member's rows are held while they are.
        let waits = matches!(method, Method::Resample(chain) if chain.trains());
        let at_once = if waits { MEMBERS_AT_ONCE } else { rayon::current_num_threads().min(MEMBERS_AT_ONCE) } as f64;
        let judged = members * judging.min(self.rows / 2.0) * JUDGED;
        pooled * (POOLED.0 + POOLED.1 * width) + at_once * chunk * (FITTED_ROW + cell * width) + judged
    }

    /// The peak if features are held.
    pub fn in_memory(&self) -> Memory {
        let copies = if self.wants.is_compared { 2.0 } else { 1.0 };
        Memory::of_bytes(self.spilled().bytes().saturating_add((HELD_CELL * copies * self.cells()) as u64))
    }

    /// Refuses a job whose peak, `needed`, is too high.
    pub fn check(&self, needed: Memory, ceiling: Memory) -> Result<(), TrainError> {
        let Wants { methods, width, roles, .. } = self.wants;
        tracing::debug!(spilled = %self.spilled(), held = %self.in_memory(), %ceiling, "estimated the memory");
        if needed <= ceiling {
            return Ok(());
        }
        let heaviest = methods.iter().max_by(|a, b| self.fitting(a).total_cmp(&self.fitting(b)));
        let (method, rows) = (heaviest.unwrap_or(&Method::Plain), self.rows.round());
        let what =
            format!("`{method}` on {}{rows} rows of {width} columns", if self.is_sample { "a sample of " } else { "" });
        let advice = match self.wants.can_sample() {
            true => "raise --memory, lower --threads, or hold fewer rows with --max-rows",
            false if roles.bag.is_some() => "raise --memory, or lower --threads",
            false => "raise --memory, or use a method that samples a long table, such as `focused` or `ratio-bagging`",
        };
        Err(TrainError::Memory { what, needed, ceiling, advice })
    }
}
