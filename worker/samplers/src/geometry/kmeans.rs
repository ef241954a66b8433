//! k-means. A centre takes the mean of its numbers and the most frequent of its levels.

use rarebag_numeric::{
    hash::{keyed, unit},
    math::ln,
};
use rayon::prelude::*;

use super::{Index, Neighbour, Points};
use crate::job::{draw, lowest, mode};

/// More points than this for each centre barely move it.
const MOST_PER_CENTRE: usize = 256;
const MOST_ROUNDS: usize = 50;
/// Stop once a round lowers the squared error by less than this share.
const TOLERANCE: f64 = 1e-3;

/// Points, divided into clusters.
pub struct Clusters {
    /// Each cluster's points, the one nearest its centre first. None is empty.
    pub members: Vec<Vec<u32>>,
}

impl Clusters {
    /// Exactly `count` clusters, which is at least one, or one for each point if there are fewer.
    pub fn find(points: &Points, count: usize, seed: u64) -> Self {
        let (ids, count): (Vec<u32>, _) = ((0..points.len() as u32).collect(), count.min(points.len()));
        if count == points.len() {
            return Self { members: ids.into_iter().map(|id| vec![id]).collect() };
        }
        let sample = points.select(&draw(&ids, count * MOST_PER_CENTRE, seed));
        let (mut centres, mut nearest) = first_centres(&sample, count, seed);
        let mut error = f64::INFINITY;
        for _ in 0..MOST_ROUNDS {
            let members = group(&nearest, count);
            let moving = centres.coordinates.par_chunks_mut(points.width).zip(&members);
            moving.for_each(|(centre, members)| place_centre(&sample, members, centre));
            nearest = assign(&sample, &centres);
            let before = std::mem::replace(&mut error, nearest.iter().map(|found| f64::from(found.distance)).sum());
            if error >= before * (1.0 - TOLERANCE) {
                break;
            }
        }
        if sample.len() < points.len() {
            nearest = assign(points, &centres);
        }
        let mut members = group(&nearest, count);
        for members in &mut members {
            let distance = |place: &usize| nearest[members[*place] as usize].distance;
            let medoid = (0..members.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
            members.swap(0, medoid.unwrap_or(0));
        }
        Self { members }
    }
}

fn assign(points: &Points, centres: &Points) -> Vec<Neighbour> {
    let found = Index::new(centres).nearest(points, 1);
    (0..points.len()).map(|point| found.of(point)[0]).collect()
}

/// k-means++, drawing a quarter more centres in each round rather than one, so that a round is one search.
fn first_centres(points: &Points, count: usize, seed: u64) -> (Points, Vec<Neighbour>) {
    let ids: Vec<u32> = (0..points.len() as u32).collect();
    let (mut chosen, mut nearest) = (Vec::new(), vec![Neighbour { id: 0, distance: f32::MAX }; points.len()]);
    while chosen.len() < count {
        let seed = keyed(seed, chosen.len() as u64);
        // The earliest of exponential clocks is a draw in proportion to their rates.
        let clock = |(id, near): (usize, &Neighbour)| {
            -ln(unit(keyed(seed, id as u64)).max(1e-300)) / f64::from(near.distance.max(f32::MIN_POSITIVE))
        };
        let clocks: Vec<f64> = nearest.par_iter().enumerate().with_min_len(1024).map(clock).collect();
        let added = lowest(&ids, clocks, (chosen.len() / 4).clamp(1, count - chosen.len()));
        for (nearest, found) in nearest.iter_mut().zip(assign(points, &points.select(&added))) {
            if found.distance < nearest.distance {
                *nearest = Neighbour { id: chosen.len() as u32 + found.id, ..found };
            }
        }
        chosen.extend(added);
    }
    (points.select(&chosen), nearest)
}

/// Each centre's points. A centre that has none takes the worst-served point that can be spared.
fn group(nearest: &[Neighbour], count: usize) -> Vec<Vec<u32>> {
    let (mut homes, mut sizes): (Vec<_>, _) = (nearest.iter().map(|found| found.id as usize).collect(), vec![0; count]);
    homes.iter().for_each(|&home| sizes[home] += 1);
    let mut empty: Vec<usize> = (0..count).filter(|&centre| sizes[centre] == 0).collect();
    if !empty.is_empty() {
        let mut worst: Vec<usize> = (0..nearest.len()).collect();
        worst.sort_by(|&a, &b| nearest[b].distance.total_cmp(&nearest[a].distance));
        for point in worst {
            if sizes[homes[point]] > 1
                && let Some(centre) = empty.pop()
            {
                sizes[homes[point]] -= 1;
                homes[point] = centre;
            }
        }
    }
    let mut members: Vec<Vec<u32>> = sizes.into_iter().map(Vec::with_capacity).collect();
    homes.into_iter().zip(0..).for_each(|(home, point)| members[home].push(point));
    members
}

fn place_centre(points: &Points, members: &[u32], centre: &mut [f32]) {
    let mut sums = vec![0.0; points.numbers];
    for &member in members {
        sums.iter_mut().zip(points.get(member as usize)).for_each(|(sum, &x)| *sum += f64::from(x));
    }
    centre.iter_mut().zip(sums).for_each(|(x, sum)| *x = (sum / members.len() as f64) as f32);
    for (axis, level) in centre.iter_mut().enumerate().skip(points.numbers) {
        *level = mode(members.iter().map(|&member| points.get(member as usize)[axis] as i32)).unwrap_or(0) as f32;
    }
}
