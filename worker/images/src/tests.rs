use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;
use rarebag_neural::{Mode, Network, check::worst_gradient_error, loss_as_fake, loss_as_real, normal};
use rarebag_numeric::hash::rng;

use crate::gan::judge;
use crate::*;

const SHAPE: Shape = Shape { width: 8, height: 8, channels: 1 };

/// A known mixture: one of four quarters is bright. The last class is rare.
fn quarters(count: usize, seed: u64) -> Images {
    let (labels, mut rng) = (apportion(&[10, 10, 10, 1], count), rng(seed));
    let is_bright = |label: u32, at: u32| at / 32 * 2 + at % 8 / 4 == label;
    let pixels = labels.iter().flat_map(|&label| (0..64).map(move |at| if is_bright(label, at) { 200 } else { 20 }));
    let pixels = pixels.map(|value: u8| value + rng.random_range(0..30)).collect();
    Images { shape: SHAPE, pixels, labels, names: ["a", "b", "c", "d"].map(str::to_owned).into() }
}

fn noise_images(shape: Shape, count: usize, seed: u64) -> Images {
    let mut rng = rng(seed);
    Images::unlabelled(shape, (0..count * shape.values()).map(|_| rng.random()).collect())
}

fn trained(gan: Gan, images: &Images, steps: usize) -> Gan {
    let mut trainer = Trainer::new(gan, images).unwrap();
    for _ in 0..steps {
        trainer.step().unwrap();
    }
    trainer.gan
}

#[test]
fn a_tiny_gan_recovers_a_known_mixture() {
    let (images, test) = (quarters(620, 0), quarters(62, 1));
    for (conditional, steps) in [(false, 2000), (true, 600)] {
        let settings = Settings { width: 8, batch: 32, rate: 1e-3, conditional, ..Settings::default() };
        let gan = trained(Gan::new(settings, &images, 0), &images, steps);
        let labels = if conditional { apportion(&[1; 4], 400) } else { Vec::new() };
        let coverage = Coverage::of(&Sampler::new(&gan).unwrap().draw(400, &labels, 0).unwrap(), &images, &test);
        // Two classes' images lie 4 apart, and two of one class 0.4.
        assert!(coverage.generated_distance < 0.8, "{coverage:?}");
        assert_eq!(coverage.classifier_accuracy, Some(1.0));
        for share in &coverage.classes {
            let fits =
                if conditional { share.as_asked > Some(0.95) } else { (share.generated - share.real).abs() < 0.1 };
            assert!(fits, "{coverage:?}");
        }
    }
}

#[test]
fn the_gradients_of_both_networks_match_finite_differences_under_every_switch() {
    let plain = Settings { width: 2, conditional: true, ..Settings::default() };
    let switched = [
        Settings { batch_norm: false, ..plain },
        Settings { pooling: true, ..plain },
        Settings { sigmoid: true, ..plain },
    ];
    let (shape, labels) = (Shape { width: 7, height: 6, channels: 3 }, [0, 1, 1, 0, 1, 0]);
    for settings in [plain].into_iter().chain(switched) {
        let rng = &mut rng(5);
        let mut generator = Network::new(&settings.generator(shape, 2), |_| 0.2, rng);
        let mut discriminator = Network::new(&settings.discriminator(shape, 2), |_| 0.2, rng);
        let (noise, real) = (normal(102, 6, 1.0, rng), normal(shape.values(), 6, 0.5, rng));
        let fooling = |generator: &Network| {
            loss_as_real(&judge(&discriminator, &generator.forward(&noise, Mode::Learn)?, &labels, Mode::Frozen)?)
        };
        let of_generator = worst_gradient_error(&mut generator, fooling).unwrap();
        let fake = generator.forward(&noise, Mode::Frozen).unwrap();
        let judging = |discriminator: &Network| {
            let on_real = loss_as_real(&judge(discriminator, &real, &labels, Mode::Learn)?)?;
            on_real + loss_as_fake(&judge(discriminator, &fake, &labels, Mode::Learn)?)?
        };
        let of_discriminator = worst_gradient_error(&mut discriminator, judging).unwrap();
        assert!(of_generator.max(of_discriminator) < 0.01, "{settings:?}: {of_generator}, {of_discriminator}");
    }
}

#[test]
fn the_full_network_has_the_published_layers() {
    let settings = Settings { width: Settings::FULL, ..Settings::default() };
    let (digit, photo) = (Shape { width: 28, height: 28, channels: 1 }, Shape { width: 64, height: 40, channels: 3 });
    let inputs = |plans: Vec<rarebag_neural::Plan>| Vec::from_iter(plans.iter().map(|plan| plan.wiring.inputs()));
    assert_eq!(inputs(settings.generator(digit, 0)), [100, 1024, 7 * 7 * 128, 14 * 14 * 64]);
    assert_eq!(settings.generator(digit, 0)[3].parameters(), 5 * 5 * 64 + 1);
    assert_eq!(inputs(settings.discriminator(digit, 0)), [28 * 28, 14 * 14 * 64, 7 * 7 * 128, 1024]);
    assert_eq!(inputs(settings.discriminator(photo, 0)), [64 * 40 * 3, 32 * 20 * 64, 16 * 10 * 128, 8 * 5 * 256, 1024]);
}

#[test]
fn neither_threads_nor_resuming_change_a_checkpoint() {
    let images = noise_images(Shape { width: 28, height: 25, channels: 3 }, 40, 0);
    let start = || Gan::new(Settings { batch: 40, ..Settings::default() }, &images, 4);
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let straight = pool(1).install(|| trained(start(), &images, 4).to_bytes());
    let resumed = pool(3).install(|| {
        let halfway = trained(start(), &images, 2).to_bytes();
        trained(Gan::from_bytes(&halfway).unwrap(), &images, 2).to_bytes()
    });
    assert!(straight == resumed);
    let others = noise_images(images.shape, 40, 1);
    assert!(matches!(Trainer::new(start(), &others), Err(TrainError::OtherImages)));
}

#[test]
fn k_means_finds_the_centres_of_a_mixture() {
    let mut images = quarters(310, 0);
    images.split_off(300);
    let centres = k_means(&images, 3);
    assert_eq!(centres.count(), 3);
    assert!(centres.pixels.iter().all(|value| value.abs_diff(35).min(value.abs_diff(215)) < 5));
}

#[test]
fn the_parzen_score_chooses_the_width_that_the_images_have() {
    // Uniform values have a deviation of 0.29 around one grey sample; the nearest width on offer is 0.278.
    let held_out = HeldOut { validation: noise_images(SHAPE, 100, 0), test: noise_images(SHAPE, 400, 1) };
    let score = Parzen::of(&Images::unlabelled(SHAPE, vec![128; 64]), &held_out);
    assert!((score.sigma - 10_f64.powf(-5.0 / 9.0)).abs() < 1e-12);
    let variance = (256.0_f64.powi(2) + 2.0) / 12.0 / 255.0_f64.powi(2);
    let expected = -32.0 * (variance / score.sigma.powi(2) + (std::f64::consts::TAU * score.sigma.powi(2)).ln());
    assert!((score.log_likelihood - expected).abs() < 3.0 * score.standard_error, "{score:?} for {expected}");
    assert!((0.17..0.22).contains(&score.standard_error), "{score:?}");
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() - 4);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn small_checkpoint() -> Vec<u8> {
    let settings = Settings { width: 1, batch: 4, conditional: true, ..Settings::default() };
    Gan::new(settings, &quarters(31, 0), 9).to_bytes()
}

#[test]
fn a_later_version_and_a_class_that_is_no_folders_name_are_refused() {
    let (mut later, mut dotted) = (small_checkpoint(), small_checkpoint());
    later[8] = 2;
    assert!(matches!(Gan::from_bytes(&with_checksum(later)), Err(CheckpointError::Version(2))));
    let name = dotted.windows(3).position(|text| text == b"\"a\"").unwrap();
    dotted[name + 1] = b'/';
    assert!(matches!(Gan::from_bytes(&with_checksum(dotted)), Err(CheckpointError::Damaged(_))));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn distances_and_likelihoods_match_plain_loops(queries in 1..230_usize, references in 1..450_usize, seed in 0..99_u64) {
        let shape = Shape { width: 4, height: 5, channels: 1 };
        let (queries, references) = (noise_images(shape, queries, seed), noise_images(shape, references, seed + 1));
        let scores = score::log_likelihoods(&queries, &references, [0.1, 0.7]);
        for (query, (found, square)) in distances::nearest(&queries, &references).into_iter().enumerate() {
            let square_to = |other| -> f64 {
                queries.get(query).iter().zip(references.get(other)).map(|(&a, &b)| (f64::from(a.abs_diff(b)) / 255.0).powi(2)).sum()
            };
            let squares: Vec<f64> = (0..references.count()).map(square_to).collect();
            prop_assert!((squares[found] - f64::from(square)).abs() < 1e-4);
            prop_assert!(squares.iter().all(|other| squares[found] < other + 1e-4));
            for (sigma, score) in [0.1_f64, 0.7].into_iter().zip(scores[query]) {
                let density = |square: &f64| (-square / (2.0 * sigma * sigma)).exp() / (std::f64::consts::TAU * sigma * sigma).powi(10);
                let expected = (squares.iter().map(density).sum::<f64>() / squares.len() as f64).ln();
                prop_assert!((score - expected).abs() < 2e-3, "{score} for {expected}");
            }
        }
    }

    #[test]
    fn a_changed_checkpoint_is_refused_or_still_samples(place in 0..420_usize, digit in b'0'..=b'9', cut in 0..40_usize) {
        let mut bytes = small_checkpoint();
        prop_assert!(Gan::from_bytes(&bytes[..cut]).is_err());
        let was = std::mem::replace(&mut bytes[place], digit);
        prop_assert_eq!(Gan::from_bytes(&bytes).is_ok(), was == digit);
        if let Ok(gan) = Gan::from_bytes(&with_checksum(bytes)) {
            prop_assert_eq!(Sampler::new(&gan).unwrap().draw(2, &[0, 3], 0).unwrap().count(), 2);
        }
    }

    #[test]
    fn labels_are_apportioned_to_within_one(shares in prop::collection::vec(1..50_usize, 1..6), count in 0..200_usize) {
        let (labels, total) = (apportion(&shares, count), shares.iter().sum::<usize>());
        prop_assert_eq!(labels.len(), count);
        for (label, share) in (0..).zip(&shares) {
            prop_assert!((labels.iter().filter(|&&own| own == label).count() * total).abs_diff(share * count) <= total);
        }
    }
}
