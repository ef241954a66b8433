use rarebag_numeric::{
    hash::{keyed, unit},
    simd::paths,
};

use super::*;

/// `grain` rounds numbers so that ties abound; `offset` makes dot products lose their digits.
fn cloud(count: usize, (numbers, texts, grain, offset): (usize, usize, f32, f32), seed: u64) -> Points {
    let width = numbers + texts;
    let coordinate = |cell: usize| match unit(keyed(seed, cell as u64)) as f32 {
        x if cell % width < numbers => (x / grain).floor() * grain + offset,
        x => (x * 4.0).floor() - 1.0,
    };
    Points { width, numbers, coordinates: (0..count * width).map(coordinate).collect() }
}

#[test]
fn searches_agree_with_a_full_sort_on_every_path() {
    let shapes = [(2, 0, 1e-6, 0.0), (17, 0, 1e-6, 0.0), (3, 2, 0.3, 0.0), (0, 4, 1.0, 0.0), (5, 1, 1e-3, 900.0)];
    for (seed, shape) in (0..).zip(shapes) {
        for count in [1, 64, 65, 1500] {
            let (points, queries) = (cloud(count, shape, seed), cloud(300, shape, seed + 50));
            let index = Index::new(&points);
            let (nearest, farthest) = (index.nearest(&queries, 6), index.farthest(&queries, 3));
            assert!(paths().into_iter().all(|(_, level)| index.search(level, &queries, count.min(6), None) == nearest));
            let radii: Vec<f32> = (0..300).map(|query| nearest.of(query)[query % count.min(6)].distance).collect();
            let crowded = index.has_within(&queries, &radii, 4);
            for query in 0..queries.len() {
                let distance = |id: usize| points.distance(queries.get(query), points.get(id));
                let mut sorted: Vec<f32> = (0..count).map(distance).collect();
                sorted.sort_by(f32::total_cmp);
                let found = nearest.of(query);
                assert_eq!(Vec::from_iter(found.iter().map(|n| distance(n.id as usize))), sorted[..count.min(6)]);
                assert!(found.iter().zip(&sorted).all(|(n, &distance)| n.distance == distance));
                assert!(found.iter().all(|a| found.iter().filter(|b| a.id == b.id).count() == 1));
                assert!(farthest.of(query).iter().zip(sorted.iter().rev()).all(|(n, &far)| n.distance == -far));
                assert_eq!(crowded[query], sorted.get(3).is_some_and(|&fourth| fourth <= radii[query]));
            }
        }
    }
}

#[test]
fn k_means_finds_far_blobs_and_leaves_no_cluster_empty() {
    let mut points = cloud(2000, (2, 0, 1e-6, 0.0), 1);
    points.coordinates.chunks_mut(2).enumerate().for_each(|(id, point)| point[0] += (id % 5) as f32 * 100.0);
    for members in Clusters::find(&points, 5, 0).members {
        assert!(members.len() == 400 && members.iter().all(|id| id % 5 == members[0] % 5));
        assert!((points.get(members[0] as usize)[1] - 0.5).abs() < 0.1, "the medoid is central");
    }
    let two_places = cloud(100, (1, 0, 0.5, 0.0), 2);
    let members = Clusters::find(&two_places, 30, 0).members;
    assert!(members.len() == 30 && members.iter().all(|members| !members.is_empty()));
    assert_eq!(members.concat().len(), 100);
}
