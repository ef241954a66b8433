//! One conformance suite for all samplers, then each one's defining property against a naive version.

use ndarray::{Array2, ArrayView1};
use rarebag_numeric::hash::{keyed, unit};
use rarebag_samplers::{Chain, Data, Effect, Resampled, Strategy};

struct Table {
    cells: Array2<f32>,
    text: Vec<bool>,
    classes: Vec<u16>,
    weights: Option<Vec<f32>>,
}

impl Table {
    /// Uniform cubes of these sizes, each class `gap` further along the first axis.
    fn blobs(sizes: &[usize], width: usize, gap: f32) -> Self {
        let mut classes: Vec<(u16, usize)> =
            (0..).zip(sizes).flat_map(|(class, &size)| (0..size).map(move |row| (class, row))).collect();
        classes.sort_by_key(|&(class, row)| keyed(class.into(), row as u64));
        let cells = Array2::from_shape_fn((classes.len(), width), |(row, column)| {
            unit(keyed(9, (row * width + column) as u64)) as f32
                + if column == 0 { gap * f32::from(classes[row].0) } else { 0.0 }
        });
        Self { cells, text: vec![false; width], classes: classes.iter().map(|class| class.0).collect(), weights: None }
    }

    /// Two numbers, a text column, a boolean, an empty column and one with gaps; weighted.
    fn mixed(sizes: &[usize]) -> Self {
        let mut table = Self::blobs(sizes, 6, 0.4);
        table.cells.column_mut(2).mapv_inplace(|x| (x * 3.0).floor() * 2.0);
        table.cells.column_mut(3).mapv_inplace(f32::round);
        table.cells.column_mut(4).fill(f32::NAN);
        table.cells.column_mut(5).mapv_inplace(|x| if x < 0.2 { f32::NAN } else { x });
        (table.text[2], table.text[3]) = (true, true);
        Self { weights: Some((0..table.classes.len()).map(|row| 1.0 + (row % 3) as f32).collect()), ..table }
    }

    fn data(&self) -> Data<'_> {
        Data { cells: self.cells.view(), text: &self.text, classes: &self.classes, weights: self.weights.as_deref() }
    }

    fn resample(&self, chain: &str) -> Resampled {
        chain.parse::<Chain>().unwrap().resample(self.data(), 3).unwrap()
    }

    fn sizes(&self, resampled: &Resampled) -> Vec<usize> {
        let classes = resampled.classes(&self.data());
        (0..=*self.classes.iter().max().unwrap()).map(|class| classes.iter().filter(|&&c| c == class).count()).collect()
    }

    fn rows_of(&self, class: u16) -> Vec<usize> {
        (0..self.classes.len()).filter(|&row| self.classes[row] == class).collect()
    }

    /// The pool's other rows, nearest first.
    fn around(&self, row: usize, pool: &[usize]) -> Vec<usize> {
        let mut others: Vec<usize> = pool.iter().copied().filter(|&other| other != row).collect();
        others.sort_by_cached_key(|&other| distance(self.cells.row(row), self.cells.row(other)).to_bits());
        others
    }
}

fn distance(a: ArrayView1<f32>, b: ArrayView1<f32>) -> f64 {
    a.iter().zip(b).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt()
}

fn every_chain() -> impl Iterator<Item = &'static str> {
    let variants =
        ["near-miss/version=2", "borderline-smote/version=2", "random-over/smoothing=1", "smote+random-under"];
    Chain::names().map(|name| if name == "gan" { "gan/steps=20/ratio=1:1" } else { name }).chain(variants)
}

#[test]
fn every_sampler_takes_text_gaps_weights_and_several_classes() {
    for sizes in [&[15, 5][..], &[200, 60, 17]] {
        let table = Table::mixed(sizes);
        for name in every_chain() {
            let (resampled, chain) = (table.resample(name), name.parse::<Chain>().unwrap());
            assert_eq!(chain.to_string(), name);
            let (found, all) = (table.sizes(&resampled), |size: usize| vec![size; sizes.len()]);
            match (chain.0.len(), chain.0[0].sampler.effect()) {
                (1, Effect::Adds) => assert_eq!(found, all(sizes[0]), "{name}"),
                (1, Effect::Cuts) => assert_eq!(found, all(sizes[sizes.len() - 1]), "{name}"),
                (1, Effect::Cleans) => assert!(found.last() == sizes.last() && found[0] <= sizes[0], "{name}"),
                _ => assert!(found.last() > sizes.last(), "{name}"),
            }
            for (cells, &parent) in resampled.made.rows().into_iter().zip(resampled.parents()) {
                assert!([0.0, 2.0, 4.0].contains(&cells[2]) && [0.0, 1.0].contains(&cells[3]), "{name}: {cells}");
                assert!(cells[0].is_finite() && cells[4].is_nan(), "{name}: {cells}");
                assert!(
                    name == "cluster-centroids"
                        || name.starts_with("gan")
                        || cells[5].is_nan() == table.cells[[parent, 5]].is_nan(),
                    "{name}"
                );
            }
            let weights = resampled.weights.as_ref().unwrap();
            assert_eq!(weights.len(), resampled.rows.len());
            assert!(resampled.copied().iter().zip(weights).all(|(&row, &weight)| weight == 1.0 + (row % 3) as f32));
        }
    }
}

#[test]
fn a_cleaner_empties_a_class_only_if_it_may() {
    let table = Table::blobs(&[400, 6, 5], 3, 0.0);
    assert_eq!(table.sizes(&table.resample("enn/may-empty"))[1..], [0, 5]);
    let resampled = table.resample("enn");
    assert!(table.sizes(&resampled)[1..] == [6, 5] && resampled.rows.is_sorted() && resampled.rows.len() < 411);
}

#[test]
fn results_do_not_depend_on_the_threads() {
    let table = Table::blobs(&[1500, 150], 4, 0.5);
    let pools = [1, 3].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for name in every_chain() {
        assert_eq!(pools[0].install(|| table.resample(name)), pools[1].install(|| table.resample(name)), "{name}");
    }
}

#[test]
fn oversamplers_add_exactly_the_rows_asked_for_from_few_far_or_identical_rows() {
    let mut tables: Vec<Table> = [1, 2, 5, 8].iter().map(|&rare| Table::blobs(&[100, rare], 2, 50.0)).collect();
    let (mut identical, mut constant) = (Table::blobs(&[100, 8], 2, 0.0), Table::blobs(&[100, 8], 2, 0.0));
    identical.rows_of(1).into_iter().for_each(|row| identical.cells.row_mut(row).fill(0.5));
    constant.cells.fill(1.0);
    tables.extend([identical, constant]);
    for table in &tables {
        for name in every_chain() {
            let (chain, resampled) = (name.parse::<Chain>().unwrap(), table.resample(name));
            assert!(resampled.made.iter().all(|cell| cell.is_finite()), "{name}");
            if chain.0.len() == 1 && chain.0[0].sampler.effect() == Effect::Adds {
                assert_eq!(table.sizes(&resampled), [100, 100], "{name}");
            }
        }
    }
}

#[test]
fn cleaners_and_near_miss_keep_the_rows_that_their_definitions_give() {
    let table = Table::blobs(&[500, 60], 3, 0.6);
    let (all, abundant, rare) = (Vec::from_iter(0..560), table.rows_of(0), table.rows_of(1));
    let around: Vec<_> = all.iter().map(|&row| table.around(row, &all)).collect();
    let strangers = |row: usize| around[row][..3].iter().filter(|&&other| table.classes[other] == 1).count();
    let check = |name: &str, stays: &dyn Fn(usize) -> bool| {
        let expected: Vec<usize> = all.iter().copied().filter(|&row| table.classes[row] == 1 || stays(row)).collect();
        assert!(expected.len() < all.len());
        assert_eq!(table.resample(&format!("{name}/unscaled")).rows, expected, "{name}");
    };
    check("enn", &|row| strangers(row) == 0);
    check("enn/agreement=mode", &|row| strangers(row) < 2);
    check("tomek", &|row| table.classes[around[row][0]] == 0 || around[around[row][0]][0] != row);
    for (name, skipped) in [("near-miss", 0), ("near-miss/version=2", 57)] {
        let gap = |row: usize, other: usize| distance(table.cells.row(row), table.cells.row(other));
        let total = |row| table.around(row, &rare)[skipped..][..3].iter().map(|&other| gap(row, other)).sum::<f64>();
        let mut ranked = abundant.clone();
        ranked.sort_by_cached_key(|&row| total(row).to_bits());
        check(name, &|row| ranked[..60].contains(&row));
    }
}

#[test]
fn the_condensed_store_judged_every_dropped_row_rightly() {
    let table = Table::blobs(&[3000, 40], 2, 0.7);
    let kept = table.resample("condensed-nn/unscaled").rows;
    assert!(kept.len() < 400);
    let misjudged = |row: usize, pool: &[usize]| table.classes[table.around(row, pool)[0]] == 1;
    // The seed is the one kept row that the pass does not explain.
    let explains = |seed: usize| {
        let mut store = [table.rows_of(1), vec![seed]].concat();
        table.rows_of(0).into_iter().filter(|&row| row != seed).all(|row| {
            let wrong = misjudged(row, &store);
            store.extend(wrong.then_some(row));
            wrong == kept.contains(&row)
        })
    };
    assert!(kept.iter().any(|&seed| table.classes[seed] == 0 && explains(seed)));
}

#[test]
fn new_rows_lie_between_a_fitting_parent_and_one_of_its_neighbours() {
    let table = Table::blobs(&[400, 60], 3, 0.7);
    let (all, rare) = (Vec::from_iter(0..460), table.rows_of(1));
    let strangers = |row, count| table.around(row, &all)[..count].iter().filter(|&&r| table.classes[r] == 0).count();
    for name in ["smote", "borderline-smote", "adasyn"] {
        let resampled = table.resample(&format!("{name}/unscaled"));
        let mut steps = 0.0;
        for (cells, &parent) in resampled.made.rows().into_iter().zip(resampled.parents()) {
            let (from, gone) = (table.cells.row(parent), distance(table.cells.row(parent), cells));
            let mut ends = table.around(parent, &rare).into_iter().take(5).map(|row| table.cells.row(row));
            let end = ends.find(|&to| gone + distance(cells, to) - distance(from, to) < 1e-6).expect(name);
            steps += gone / distance(from, end);
            assert!(name != "borderline-smote" || (5..10).contains(&strangers(parent, 10)));
        }
        assert!((steps / 340.0 - 0.5).abs() < 0.06, "{name}");
        if name == "adasyn" {
            let total: usize = rare.iter().map(|&row| strangers(row, 5)).sum();
            for &row in &rare {
                let children = resampled.parents().iter().filter(|&&parent| parent == row).count() as f64;
                assert!((children - 340.0 * strangers(row, 5) as f64 / total as f64).abs() <= 1.0);
            }
        }
    }
}

#[test]
fn model_based_samplers_favour_the_rows_that_they_should() {
    let table = Table::blobs(&[1000, 200], 2, 0.7);
    let mean = |rows: &[usize], class: u16| {
        let own: Vec<f32> = rows.iter().filter(|&&r| table.classes[r] == class).map(|&r| table.cells[[r, 0]]).collect();
        own.iter().sum::<f32>() / own.len() as f32
    };
    assert!((mean(&table.resample("random-under").rows, 0) - 0.5).abs() < 0.06);
    assert!((mean(&table.resample("cluster-medoids").rows, 0) - 0.5).abs() < 0.06);
    assert!(mean(&table.resample("instance-hardness").rows, 0) < 0.4, "far from the overlap");
    assert!(
        mean(table.resample("svm-smote").parents(), 1) < 1.1,
        "in or beside the overlap; the class has its mean at 1.2"
    );
    assert!(mean(table.resample("kmeans-smote").parents(), 1) > 1.25, "where the class dominates");
    let smoothed = table.resample("random-over/smoothing=1");
    let jitters =
        smoothed.made.column(1).into_iter().zip(smoothed.parents()).map(|(x, &row)| x - table.cells[[row, 1]]);
    let deviation = (jitters.map(|jitter| jitter * jitter).sum::<f32>() / 800.0).sqrt();
    assert!((deviation / (1200f32.powf(-1.0 / 6.0) / 12f32.sqrt()) - 1.0).abs() < 0.1);
}

#[test]
fn ratios_counts_and_chains_set_the_sizes() {
    let table = Table::blobs(&[900, 100, 9], 2, 0.5);
    let sizes = |chain: &str| table.sizes(&table.resample(chain));
    assert_eq!(sizes("random-under/ratio=1:20"), [180, 100, 9]);
    assert_eq!(sizes("smote/ratio=1:3"), [900, 300, 300]);
    assert_eq!(sizes("smote/classes=minority"), [900, 100, 900]);
    assert_eq!(sizes("smote+random-under"), [90, 90, 90]);
    let mut chain: Chain = "smote".parse().unwrap();
    chain.0[0].strategy = Strategy::Counts(vec![(2, 50)]);
    assert_eq!(table.sizes(&chain.resample(table.data(), 0).unwrap()), [900, 100, 50]);
    chain.0[0].strategy = Strategy::Counts(vec![(1, 50)]);
    assert_eq!(chain.resample(table.data(), 0).unwrap_err().to_string(), "cannot raise a class of 100 rows to 50");

    let (both, first) = (table.resample("smote+enn"), table.resample("smote"));
    let between = Table {
        cells: first.cells(&table.data()),
        classes: first.classes(&table.data()),
        ..Table::blobs(&[1], 2, 0.0)
    };
    assert_eq!(both.cells(&table.data()), between.resample("enn/classes=all").cells(&between.data()));
}

#[test]
fn mistakes_are_named() {
    let refusal = |chain: &str| chain.parse::<Chain>().unwrap_err().to_string();
    assert!(refusal("smoat").contains("choose from random-under"));
    assert!(refusal("smote/k=3").contains("expected `neighbours`"));
    assert_eq!(refusal("near-miss/version=4"), "near-miss: 4 is not from 1 to 3");
    assert!(refusal("smote/ratio=1:0").contains("ratio=1:3"));
    let run =
        |chain: &str, table: &Table| chain.parse::<Chain>().unwrap().resample(table.data(), 0).unwrap_err().to_string();
    assert!(run("smote", &Table::blobs(&[9], 2, 0.0)).contains("two classes"));
    assert!(run("smote/ratio=1e12", &Table::blobs(&[9, 3], 2, 0.0)).contains("too many"));
    assert!(run("enn/ratio=1", &Table::blobs(&[9, 3], 2, 0.0)).contains("no ratio"));
}
