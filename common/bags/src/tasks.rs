//! Related tasks, and how much of their weights they share.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The most tasks in one model.
pub const MOST_TASKS: usize = 64;

/// How a task's weights are split. What is left of 1 is exclusive to the task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sharing {
    /// The root's share, which all tasks have in common.
    pub common: f32,
    /// The share of the inner nodes on the deepest path, together.
    pub auxiliary: f32,
}

impl Sharing {
    /// Whether the shares are parts of one whole.
    pub fn is_valid(self) -> bool {
        self.common >= 0.0 && self.auxiliary >= 0.0 && self.common + self.auxiliary <= 1.0 + f32::EPSILON
    }
}

impl FromStr for Sharing {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (common, auxiliary) = text.split_once(':').unwrap_or((text, "0"));
        let shares = common.trim().parse().ok().zip(auxiliary.trim().parse().ok());
        let sharing = shares.map(|(common, auxiliary)| Self { common, auxiliary }).filter(|shares| shares.is_valid());
        sharing.ok_or("write the common share, or common:auxiliary, adding up to 1 at most, as in 0.2:0.2")
    }
}

/// Tasks as the leaves of a tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskTree {
    /// The number of tasks.
    pub tasks: usize,
    /// The tasks under each inner node, ascending. A node comes after those below it.
    pub groups: Vec<Vec<u16>>,
}

impl TaskTree {
    /// A tree without inner nodes.
    pub fn flat(tasks: usize) -> Self {
        Self { tasks, groups: Vec::new() }
    }

    /// Reads a tree such as `(fox,tiger),elephant`. Tasks that are not named hang from the root.
    pub fn parse(text: &str, names: &[String]) -> Result<Self, String> {
        let (mut tree, mut named, mut open) = (Self::flat(names.len()), Vec::new(), Vec::new());
        for piece in text.split_inclusive(['(', ')', ',']) {
            let name = piece.trim_end_matches(['(', ')', ',']).trim();
            if !name.is_empty() {
                let task = names.iter().position(|known| known.to_lowercase() == name.to_lowercase());
                let task = task.ok_or_else(|| format!("names {name:?}, and the tasks are {names:?}"))? as u16;
                if named.contains(&task) {
                    return Err(format!("names {name:?} twice"));
                }
                named.push(task);
            }
            if piece.ends_with('(') {
                open.push(named.len());
            } else if piece.ends_with(')') {
                tree.add(named[open.pop().ok_or("closes a bracket that is not open")?..].to_vec());
            }
        }
        if open.is_empty() { Ok(tree) } else { Err("leaves a bracket open".into()) }
    }

    /// Joins tasks by average linkage on their similarities, for as long as those are positive.
    pub fn cluster(similarities: &[Vec<f64>]) -> Self {
        let mut tree = Self::flat(similarities.len());
        let mut clusters: Vec<Vec<u16>> = (0..tree.tasks as u16).map(|task| vec![task]).collect();
        loop {
            let link = |(a, b): (usize, usize)| {
                let pairs =
                    clusters[a].iter().flat_map(|&t| clusters[b].iter().map(move |&u| (t as usize, u as usize)));
                let sum: f64 = pairs.map(|(t, u)| similarities[t][u]).sum();
                (sum / (clusters[a].len() * clusters[b].len()) as f64, a, b)
            };
            let links = (0..clusters.len()).flat_map(|b| (0..b).map(move |a| (a, b))).map(link);
            let Some((_, a, b)) = links.filter(|link| link.0 > 0.0).max_by(|x, y| x.0.total_cmp(&y.0)) else {
                return tree;
            };
            let joined = clusters.remove(b);
            clusters[a].extend(joined);
            tree.add(clusters[a].clone());
        }
    }

    fn add(&mut self, mut group: Vec<u16>) {
        group.sort_unstable();
        if (2..self.tasks).contains(&group.len()) && !self.groups.contains(&group) {
            self.groups.push(group);
        }
    }

    /// The tree as [`Self::parse`] reads it.
    pub fn show(&self, names: &[String]) -> String {
        let mut texts = names.to_vec();
        let join = |texts: Vec<String>| Vec::from_iter(texts.into_iter().filter(|text| !text.is_empty())).join(",");
        for group in &self.groups {
            let inside = group.iter().map(|&task| std::mem::take(&mut texts[usize::from(task)])).collect();
            texts[usize::from(group[0])] = format!("({})", join(inside));
        }
        join(texts)
    }

    /// The root, the inner nodes and the leaves, each with its tasks and its share.
    pub fn nodes(&self, sharing: Sharing) -> Vec<(Vec<u16>, f32)> {
        let tasks = 0..self.tasks as u16;
        let depth = |task: u16| self.groups.iter().filter(|group| group.contains(&task)).count() as f32;
        let step = sharing.auxiliary / tasks.clone().map(depth).fold(1.0, f32::max);
        let inner = self.groups.iter().map(|group| (group.clone(), step));
        let leaves = tasks.clone().map(|task| (vec![task], (1.0 - sharing.common - step * depth(task)).max(0.0)));
        [(tasks.collect(), sharing.common)].into_iter().chain(inner).chain(leaves).collect()
    }

    /// For every two tasks, the sum of the shares of the nodes above both.
    pub fn affinities(&self, sharing: Sharing) -> Vec<Vec<f32>> {
        let mut affinities = vec![vec![0.0; self.tasks]; self.tasks];
        for (tasks, share) in self.nodes(sharing) {
            for (&t, &u) in tasks.iter().flat_map(|t| tasks.iter().map(move |u| (t, u))) {
                affinities[usize::from(t)][usize::from(u)] += share;
            }
        }
        affinities
    }

    pub(crate) fn is_valid(&self) -> bool {
        let fits = |group: &Vec<u16>| group.len() > 1 && group.iter().all(|&task| usize::from(task) < self.tasks);
        (1..=MOST_TASKS).contains(&self.tasks) && self.groups.len() < self.tasks && self.groups.iter().all(fits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names() -> Vec<String> {
        ["a", "b", "c", "d"].map(String::from).into()
    }

    #[test]
    fn tasks_share_the_nodes_above_both_and_each_adds_up_to_one() {
        let tree = TaskTree::parse(" ((A, c), d) ", &names()).unwrap();
        assert_eq!(tree.show(&names()), "((a,c),d),b");
        let affinities = tree.affinities("0.25:0.5".parse().unwrap());
        assert_eq!(affinities[0], [1.0, 0.25, 0.75, 0.5]);
        assert!((0..4).all(|task| affinities[task][task] == 1.0));
    }

    #[test]
    fn faulty_trees_and_shares_are_refused() {
        for (text, fault) in [("(a,b", "open"), ("a,b)", "closes"), ("(a,a)", "twice"), ("(a,e)", "\"e\"")] {
            assert!(TaskTree::parse(text, &names()).unwrap_err().contains(fault));
        }
        assert!(["0.7:0.4", "-1", "nan", ""].iter().all(|text| text.parse::<Sharing>().is_err()));
    }

    #[test]
    fn alike_tasks_are_joined_and_opposed_ones_are_not() {
        let similar = |t: usize| (0..4).map(|u| if t % 2 == u % 2 { 0.8 } else { -0.1 }).collect();
        assert_eq!(TaskTree::cluster(&Vec::from_iter((0..4).map(similar))).show(&names()), "(a,c),(b,d)");
    }
}
