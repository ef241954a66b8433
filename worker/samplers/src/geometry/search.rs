//! Exact neighbour search, for a packet of nearby queries at a time.
//!
//! A packet walks the tree once, so each leaf is read from memory once for many queries. A leaf is first screened
//! with dot products, whose rounding may differ between CPUs but is allowed for. Only exact distances decide.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rarebag_machine::{LANES, Lanes};
use rarebag_numeric::simd;
use rayon::prelude::*;

use super::{
    Index, Points,
    index::{Content, Leaf, Node, VECTORS, half_norm, slack},
};

const GROUPS: usize = 16;
const PACKET: usize = GROUPS * LANES;

/// A bit for each query of a packet.
type Active = [u16; GROUPS];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    pub id: u32,
    /// Squared.
    pub distance: f32,
}

const NONE: Neighbour = Neighbour { id: u32::MAX, distance: f32::INFINITY };

/// The same number of neighbours for each query, nearest first.
#[derive(Debug, PartialEq)]
pub struct Neighbours {
    each: usize,
    found: Vec<Neighbour>,
}

impl Neighbours {
    pub fn of(&self, query: usize) -> &[Neighbour] {
        &self.found[query * self.each..][..self.each]
    }

    /// The neighbours of a query that is itself point `id`, without it. One fewer than were sought.
    pub fn others(&self, query: usize, id: u32) -> impl Iterator<Item = u32> + '_ {
        self.of(query).iter().map(|found| found.id).filter(move |&other| other != id).take(self.each.saturating_sub(1))
    }
}

impl Index {
    /// Each query's `count` nearest points, or all if there are fewer.
    pub fn nearest(&self, queries: &Points, count: usize) -> Neighbours {
        self.search(simd::level(), queries, count.min(self.len), None)
    }

    /// Whether at least `count` points lie within each query's squared radius. It stops as soon as it knows.
    pub fn has_within(&self, queries: &Points, radii: &[f32], count: usize) -> Vec<bool> {
        let found = self.search(simd::level(), queries, count, Some(radii));
        (0..queries.len()).map(|query| found.of(query).last() != Some(&NONE)).collect()
    }

    /// Each query's `count` farthest points, or all if there are fewer. Distances are negated.
    pub fn farthest(&self, queries: &Points, count: usize) -> Neighbours {
        let (each, mut leaves, mut nodes) = (count.min(self.len), Vec::new(), vec![&self.root]);
        while let Some(node) = nodes.pop() {
            match &node.content {
                Content::Leaf(leaf) => leaves.push(leaf),
                Content::Split { children, .. } => nodes.extend(&**children),
            }
        }
        let mut found = vec![NONE; queries.len() * each];
        found.par_chunks_mut(PACKET * each.max(1)).enumerate().for_each(|(packet, found)| {
            dispatch!(simd::level(), simd => for leaf in &leaves {
                for (query, best) in (packet * PACKET..).zip(found.chunks_mut(each)) {
                    let [a, b, c, d] = distances(simd, leaf, queries.get(query), queries.numbers);
                    offer(leaf, [-a, -b, -c, -d], f32::INFINITY, best);
                }
            })
        });
        Neighbours { each, found }
    }

    pub(super) fn search(&self, level: Level, queries: &Points, each: usize, radii: Option<&[f32]>) -> Neighbours {
        let mut found = vec![NONE; queries.len() * each];
        if each == 0 {
            return Neighbours { each, found };
        }
        let homes = (0..queries.len()).into_par_iter().with_min_len(PACKET);
        let mut order: Vec<(u32, u32)> = homes.map(|query| (self.home(queries.get(query)).0, query as u32)).collect();
        order.par_sort_unstable();
        let search_packet = |members: &[(u32, u32)]| {
            let mut packet = Packet::new(level, queries, members, each, radii);
            let mut active = [0; GROUPS];
            // A query's own leaf gives it a tight bound from the start.
            dispatch!(level, simd => for query in 0..members.len() {
                packet.measure(simd, self.home(packet.point(query)).1, query);
                active[query / LANES] |= 1 << (query % LANES);
            });
            packet.visit(&self.root, active);
            packet.best
        };
        let packets: Vec<_> = order.par_chunks(PACKET).map(search_packet).collect();
        for (&(_, query), best) in order.iter().zip(packets.iter().flat_map(|best| best.chunks(each))) {
            found[query as usize * each..][..each].copy_from_slice(best);
        }
        Neighbours { each, found }
    }
}

struct Packet<'a> {
    level: Level,
    queries: &'a Points,
    /// Each query's own leaf, and its number.
    members: &'a [(u32, u32)],
    /// The queries, sixteen to a group, axis by axis within a group.
    groups: Vec<Lanes>,
    /// The queries with their numbers negated, ready for dot products.
    negated: Vec<f32>,
    half_norms: [f32; PACKET],
    /// Only points nearer than this matter. Zero once the query is answered.
    bounds: [Lanes; GROUPS],
    each: usize,
    best: Vec<Neighbour>,
    stops_when_full: bool,
}

impl<'a> Packet<'a> {
    fn new(level: Level, queries: &'a Points, members: &'a [(u32, u32)], each: usize, radii: Option<&[f32]>) -> Self {
        let width = queries.width;
        let (mut groups, mut negated) = (vec![[0.0; LANES]; GROUPS * width], Vec::with_capacity(PACKET * width));
        let (mut half_norms, mut bounds) = ([0.0; PACKET], [[0.0; LANES]; GROUPS]);
        for (query, &(_, id)) in members.iter().enumerate() {
            let point = queries.get(id as usize);
            groups[query / LANES * width..].iter_mut().zip(point).for_each(|(lanes, &x)| lanes[query % LANES] = x);
            negated.extend(point[..queries.numbers].iter().map(|x| -x));
            negated.extend(&point[queries.numbers..]);
            half_norms[query] = half_norm(queries, point);
            bounds.as_flattened_mut()[query] = radii.map_or(f32::INFINITY, |radii| radii[id as usize].next_up());
        }
        let (best, stops_when_full) = (vec![NONE; members.len() * each], radii.is_some());
        Self { level, queries, members, groups, negated, half_norms, bounds, each, best, stops_when_full }
    }

    fn point(&self, query: usize) -> &'a [f32] {
        self.queries.get(self.members[query].1 as usize)
    }

    fn visit(&mut self, node: &Node, mut active: Active) {
        dispatch!(self.level, simd => self.narrow(simd, node, &mut active));
        match &node.content {
            _ if active == [0; GROUPS] => {}
            Content::Leaf(leaf) => dispatch!(self.level, simd => self.scan(simd, node.start, leaf, active)),
            Content::Split { children, axis, threshold } => {
                let middle = self.point(self.members.len() / 2);
                let near = usize::from(middle[*axis] >= *threshold);
                self.visit(&children[near], active);
                self.visit(&children[1 - near], active);
            }
        }
    }

    /// Drops the queries whose bound does not reach the node's box.
    #[inline(always)]
    fn narrow<S: Simd>(&self, simd: S, node: &Node, active: &mut Active) {
        let (numbers, texts) = node.extent.split_at(self.queries.numbers);
        for ((active, group), bounds) in active.iter_mut().zip(self.groups.chunks(node.extent.len())).zip(&self.bounds)
        {
            if *active == 0 {
                continue;
            }
            let mut sum = f32x16::splat(simd, 0.0);
            for (lanes, &(least, most)) in group.iter().zip(numbers) {
                let x = f32x16::load_array_ref(simd, lanes);
                let gap = x - x.max(least).min(most);
                sum += gap * gap;
            }
            for (lanes, &(least, most)) in group[numbers.len()..].iter().zip(texts) {
                let x = f32x16::load_array_ref(simd, lanes);
                sum += (x - x.max(least).min(most)).abs().min(1.0);
            }
            *active &= sum.simd_lt(f32x16::load_array_ref(simd, bounds)).to_bitmask() as u16;
        }
    }

    #[inline(always)]
    fn scan<S: Simd>(&mut self, simd: S, start: u32, leaf: &Leaf, active: Active) {
        let (mut waiting, mut count) = ([0; PACKET], 0);
        for (group, mut bits) in active.into_iter().enumerate() {
            while bits != 0 {
                let query = group * LANES + bits.trailing_zeros() as usize;
                waiting[count] = query as u8;
                count += usize::from(self.members[query].0 != start);
                bits &= bits - 1;
            }
        }
        // Only the widest vectors leave registers for four queries at once.
        let shared = if S::f32s::LEN >= LANES { count / 4 * 4 } else { 0 };
        for &four in waiting[..shared].as_chunks::<4>().0 {
            self.screen(simd, leaf, four);
        }
        for &one in &waiting[shared..count] {
            self.screen(simd, leaf, [one]);
        }
    }

    /// Measures the leaf for those of the queries that it may hold something for.
    #[inline(always)]
    fn screen<S: Simd, const N: usize>(&mut self, simd: S, leaf: &Leaf, queries: [u8; N]) {
        let (width, numbers) = (leaf.columns.len(), self.queries.numbers);
        let points: [&[f32]; N] = std::array::from_fn(|at| &self.negated[usize::from(queries[at]) * width..][..width]);
        let mut sums = [load(simd, &leaf.half_norms.0); N];
        for (axis, column) in leaf.columns[..numbers].iter().enumerate() {
            let column = load(simd, &column.0);
            for at in 0..N {
                for vector in 0..VECTORS {
                    sums[at][vector] = column[vector].mul_add(points[at][axis], sums[at][vector]);
                }
            }
        }
        for (axis, column) in (numbers..).zip(&leaf.columns[numbers..]) {
            let column = load(simd, &column.0);
            for at in 0..N {
                for vector in 0..VECTORS {
                    let sum = sums[at][vector];
                    sums[at][vector] = column[vector].simd_eq(points[at][axis]).select(sum, sum + 0.5);
                }
            }
        }
        let mut passed = [false; N];
        for at in 0..N {
            let ([a, b, c, d], query) = (sums[at], usize::from(queries[at]));
            let limit = self.bounds.as_flattened()[query] * 0.5 * (1.0 + slack(width)) - self.half_norms[query];
            passed[at] = a.min(b).min(c.min(d)).simd_le(limit).any_true();
        }
        for at in 0..N {
            if passed[at] {
                self.measure(simd, leaf, queries[at].into());
            }
        }
    }

    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, leaf: &Leaf, query: usize) {
        let distances = distances(simd, leaf, self.point(query), self.queries.numbers);
        let (best, bound) =
            (&mut self.best[query * self.each..][..self.each], &mut self.bounds.as_flattened_mut()[query]);
        *bound = offer(leaf, distances, *bound, best);
        if self.stops_when_full && best[self.each - 1] != NONE {
            *bound = 0.0;
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, [a, b, c, d]: &[Lanes; VECTORS]) -> [f32x16<S>; VECTORS] {
    let load = f32x16::load_array_ref;
    [load(simd, a), load(simd, b), load(simd, c), load(simd, d)]
}

/// The exact squared distances from a point to a leaf's points.
#[inline(always)]
fn distances<S: Simd>(simd: S, leaf: &Leaf, point: &[f32], numbers: usize) -> [f32x16<S>; VECTORS] {
    let mut sums = [f32x16::splat(simd, 0.0); VECTORS];
    for (column, &x) in leaf.columns[..numbers].iter().zip(point) {
        for (sum, lanes) in sums.iter_mut().zip(load(simd, &column.0)) {
            *sum += (lanes - x) * (lanes - x);
        }
    }
    for (column, &x) in leaf.columns[numbers..].iter().zip(&point[numbers..]) {
        for (sum, lanes) in sums.iter_mut().zip(load(simd, &column.0)) {
            *sum = lanes.simd_eq(x).select(*sum, *sum + 1.0);
        }
    }
    sums
}

/// Inserts the leaf's points that are nearer than the bound among the best, and returns the new bound.
#[inline(always)]
fn offer<S: Simd>(leaf: &Leaf, distances: [f32x16<S>; VECTORS], bound: f32, best: &mut [Neighbour]) -> f32 {
    let last = best.len() - 1;
    let mut bound = bound.min(best[last].distance);
    for (ids, distances) in leaf.ids.chunks(LANES).zip(distances) {
        let mut bits = distances.simd_lt(bound).to_bitmask() & ((1 << ids.len()) - 1);
        while bits != 0 {
            let lane = bits.trailing_zeros() as usize;
            let (distance, mut place) = (distances.to_array()[lane % LANES], last);
            while place > 0 && best[place - 1].distance > distance {
                best[place] = best[place - 1];
                place -= 1;
            }
            best[place] = Neighbour { id: ids[lane], distance };
            bound = bound.min(best[last].distance);
            bits &= (bits - 1) & distances.simd_lt(bound).to_bitmask();
        }
    }
    bound
}
