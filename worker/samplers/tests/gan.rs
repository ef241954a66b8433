//! The GAN on tables whose distributions are known, and entropy balancing.

use ndarray::{Array2, ArrayView1};
use rarebag_numeric::hash::{keyed, unit};
use rarebag_samplers::{Chain, Data, Resampled};

/// Class 1's modes: each centre, with its share. Class 0 lies at the origin.
const MODES: [([f32; 2], f64); 3] = [([-4.0, 3.0], 0.5), ([4.0, 3.0], 0.3), ([0.0, -4.0], 0.2)];
const SPREAD: f32 = 0.5;

struct Table {
    cells: Array2<f32>,
    text: Vec<bool>,
    classes: Vec<u16>,
    weights: Option<Vec<f32>>,
}

impl Table {
    /// The first `rare` of 1,000 rows are of class 1. `row` is given a row's class, and a source of uniform draws.
    fn of<const N: usize>(rare: usize, text: [bool; N], row: impl Fn(u16, &dyn Fn(u64) -> f64) -> [f32; N]) -> Self {
        let classes: Vec<u16> = (0..1000).map(|row| u16::from(row < rare)).collect();
        let rows = (0..).zip(&classes).map(|(at, &class)| row(class, &|draw| unit(keyed(keyed(7, at), draw))));
        Self { cells: Array2::from(Vec::from_iter(rows)), text: text.into(), classes, weights: None }
    }

    fn data(&self) -> Data<'_> {
        Data { cells: self.cells.view(), text: &self.text, classes: &self.classes, weights: self.weights.as_deref() }
    }

    fn resample(&self, chain: &str) -> Resampled {
        chain.parse::<Chain>().unwrap().resample(self.data(), 0).unwrap()
    }
}

fn normal(draw: &dyn Fn(u64) -> f64, index: u64) -> f32 {
    ((-2.0 * draw(100 + index).ln()).sqrt() * (std::f64::consts::TAU * draw(200 + index)).cos()) as f32
}

fn share(resampled: &Resampled, test: impl Fn(ArrayView1<f32>) -> bool) -> f64 {
    resampled.made.rows().into_iter().filter(|&row| test(row)).count() as f64 / resampled.made.nrows() as f64
}

fn two_bells(rare: usize, gap: f32) -> Table {
    Table::of(rare, [false; 2], |class, draw| [normal(draw, 0) + gap * f32::from(class), normal(draw, 1)])
}

#[test]
fn a_tiny_gan_recovers_a_known_mixture() {
    let table = Table::of(400, [false; 2], |class, draw| {
        let mode = usize::from(draw(0) > MODES[0].1) + usize::from(draw(0) > MODES[0].1 + MODES[1].1);
        [0, 1].map(|axis| f32::from(class) * MODES[mode].0[axis] + SPREAD * normal(draw, axis as u64))
    });
    let resampled = table.resample("gan/ratio=4:1");
    let mut explained = 0.0;
    for (centre, expected) in MODES {
        let reach = |row: ArrayView1<f32>| (row[0] - centre[0]).hypot(row[1] - centre[1]) / SPREAD;
        let [near, within] = [1.177, 3.5].map(|radius| share(&resampled, |row| reach(row) < radius));
        assert!((within - expected).abs() < 0.06, "{centre:?} has {within} of the rows");
        // Half of a normal's rows lie within that radius, so the mode is neither a point nor a blur.
        assert!((0.35..0.75).contains(&(near / within)), "{centre:?}: {near} of {within}");
        explained += within;
    }
    // Columns drawn apart from each other would put at most 0.68 of the rows in a mode.
    assert!(explained > 0.88, "{explained}");
    let likeness = &resampled.likeness(table.data())[0];
    assert!(likeness.new_share == 1.0 && likeness.columns.iter().all(|column| column.gap(false) < 0.08));
}

#[test]
fn levels_counts_skew_and_gaps_are_valid_and_keep_their_relations() {
    let table = Table::of(300, [true, false, false, false, true], |class, draw| {
        let (kind, name) = (f32::from(draw(0) < 0.3), (draw(3) * 200.0).floor() as f32);
        let count = (draw(1) * 40.0).floor() as f32 + 100.0 * kind;
        let tested = if kind == 1.0 { f32::NAN } else { draw(2) as f32 };
        [kind + 2.0 * f32::from(class), count, (3.0 * normal(draw, 0)).exp(), tested, name]
    });
    let resampled = table.resample("gan/steps=1000/ratio=2:1");
    let names = table.cells.column(4).to_vec();
    let is_valid = |row: ArrayView1<f32>| {
        [2.0, 3.0].contains(&row[0]) && row[1].fract() == 0.0 && row[2] > 0.0 && names[..300].contains(&row[4])
    };
    assert_eq!(share(&resampled, is_valid), 1.0);
    let agreeing = share(&resampled, |row| [row[1] >= 70.0, row[3].is_nan()] == [row[0] == 3.0; 2]);
    assert!(agreeing > 0.9, "{agreeing}");
    let gaps = Vec::from_iter(resampled.likeness(table.data())[0].columns[..4].iter().map(|column| column.gap(false)));
    assert!(gaps.iter().all(|&gap| gap < 0.12), "{gaps:?}");
}

#[test]
fn new_rows_weigh_what_the_real_rows_around_them_do() {
    let mut table = two_bells(200, 0.0);
    table.weights = Some(table.cells.column(0).iter().map(|&x| if x > 0.0 { 9.0 } else { 1.0 }).collect());
    let Resampled { made, weights, .. } = table.resample("gan/steps=50/ratio=1:1");
    let pairs = made.column(0).into_iter().zip(&weights.as_ref().unwrap()[1000..]);
    assert!(pairs.filter(|&(&x, &weight)| (x > 0.0) == (weight == 9.0)).count() > 540, "of 600");
}

#[test]
fn the_filter_drops_rows_that_lie_with_the_other_class() {
    let table = two_bells(200, 2.0);
    let strays = |chain| share(&table.resample(chain), |row| row[0] < 0.6);
    let shares = ["gan/steps=300/ratio=1:1", "gan/steps=300/filter/ratio=1:1"].map(strays);
    assert!(shares[0] > 0.04 && shares[1] < shares[0] / 3.0, "{shares:?}");
}

#[test]
fn a_lone_real_row_is_not_copied_and_a_common_one_may_be() {
    let table = Table::of(60, [false; 2], |_, draw| {
        [0, 1].map(|axis| if draw(2) < 0.4 { 0.0 } else { (1.0 + draw(axis) * 14.0).floor() as f32 })
    });
    let resampled = table.resample("gan/steps=300/ratio=1:1");
    let copies = |row: ArrayView1<f32>| (0..60).filter(|&real| table.cells.row(real) == row).count();
    assert!(share(&resampled, |row| copies(row) == 1) == 0.0 && share(&resampled, |row| copies(row) > 5) > 0.15);
}

#[test]
fn overlapping_classes_get_more_rows_than_separate_ones_unless_told_otherwise() {
    let [same, near, far] = [0.0, 2.5, 12.0].map(|gap| two_bells(100, gap).resample("smote/entropy"));
    let separabilities = [&same, &near, &far].map(|result| result.balance.as_ref().unwrap().separability);
    assert!(matches!(separabilities, [..0.01, 0.3..0.65, 0.95..=1.0]), "{separabilities:?}");
    assert!(matches!([&same, &near, &far].map(|result| result.made.nrows()), [600..800, 80..300, ..20]));
    let table = two_bells(100, 12.0);
    let added = |chain: Chain| chain.resample(table.data(), 0).map(|done| (done.made.nrows(), done.balance.is_some()));
    assert_eq!(added("gan/steps=1".parse().unwrap()), Ok((far.made.nrows(), true)));
    assert_eq!(added("gan/steps=1/entropy=0".parse().unwrap()), Ok((800, true)));
    assert_eq!(added("gan/steps=1/entropy=0".parse::<Chain>().unwrap().with_ratio(0.5)), Ok((350, false)));
    assert_eq!(added("smote/entropy=9/times=1.5".parse().unwrap()), Ok((500, true)));
    for written in ["gan/filter=true/entropy=0.05/times=3", "adasyn/entropy"] {
        assert_eq!(written.parse::<Chain>().unwrap().to_string(), written);
    }
    for wrong in ["tomek/entropy", "random-under/times=2", "gan/entropy=-1", "gan/times=x", "gan/steps=0"] {
        assert!(wrong.parse::<Chain>().is_err(), "{wrong}");
    }
}
