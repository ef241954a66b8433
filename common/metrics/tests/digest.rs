//! A digest's metrics against those of all its rows.

use proptest::prelude::*;
use rarebag_metrics::*;
use rarebag_numeric::hash::{keyed, unit};

const THRESHOLD: f64 = 0.3;

fn standing(values: &[f64], truth: f64) -> Standing {
    Standing { stratum: 2 * truth as u32 + u32::from(values[0] >= THRESHOLD), error: (values[0] - truth).abs() }
}

/// Calibrated scores, of which about one row in fifty is rare.
fn scored(rows: usize, seed: u64) -> (Vec<f64>, Vec<f64>) {
    let score = |row| unit(keyed(seed, row)).powi(24) * unit(keyed(seed + 1, row));
    (0..rows as u64).map(|row| (score(row), f64::from(unit(keyed(seed + 2, row)) < score(row)))).unzip()
}

fn ranking(scores: &[f64], truths: &[f64], weights: Option<&[f32]>) -> Ranking {
    Ranking::new(scores, &Vec::from_iter(truths.iter().map(|&truth| truth == 1.0)), Sample { weights, units: None })
}

#[test]
fn a_tenth_of_the_rows_gives_nearly_the_metrics_of_all_and_no_narrower_intervals() {
    let ((scores, truths), mut digest) = (scored(200_000, 0), Digest::new(1, 20_000, standing));
    digest.add(&scores, &truths, Sample::default());
    let weights = digest.take_sample().0;
    let thinned = ranking(&digest.values, &digest.truths, Some(&weights)).metrics(THRESHOLD);
    for (metric, exact) in ranking(&scores, &truths, None).metrics(THRESHOLD) {
        let (near, width) = (thinned[&metric], exact.high - exact.low);
        assert!((near.value - exact.value).abs() < width / 20.0, "{metric}: {near:?}, {exact:?}");
        assert!((0.95..2.5).contains(&((near.high - near.low) / width)), "{metric}: {near:?}, {exact:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]
    #[test]
    fn decisions_stay_exact_however_the_rows_arrive(rows in 1..3000usize, capacity in 200..1000usize, step in 1..500usize) {
        let (scores, truths) = scored(rows, capacity as u64);
        let (weights, units): (Vec<f32>, Vec<u64>) = (0..rows).map(|row| ((1 + row % 3) as f32, row as u64)).unzip();
        let digest_by = |step: usize| {
            let mut digest = Digest::new(1, capacity, standing);
            for part in (0..rows).step_by(step).map(|start| start..rows.min(start + step)) {
                let sample = Sample { weights: Some(&weights[part.clone()]), units: Some(&units[part.clone()]) };
                digest.add(&scores[part.clone()], &truths[part], sample);
            }
            (digest.take_sample(), digest.values, digest.truths)
        };
        let digested @ ((kept_weights, kept_units), kept_scores, kept_truths) = &digest_by(step);
        prop_assert!(*digested == digest_by(rows) && kept_scores.len() <= capacity);
        prop_assert!(rows > capacity || *kept_scores == scores);
        prop_assert!(kept_units.iter().flatten().map(|&row| &scores[row as usize]).eq(kept_scores));
        let confusion = ranking(kept_scores, kept_truths, Some(kept_weights)).confusion(THRESHOLD);
        prop_assert_eq!(confusion, ranking(&scores, &truths, Some(&weights)).confusion(THRESHOLD));
    }
}
