//! Chooses the task tree, the cost and the shares by inner validation, one after the other.

use rarebag_bags::{Sharing, TaskTree};
use rayon::prelude::*;

use super::alternation::{Problem, Solved, Start};

/// The common and auxiliary shares that are tried, beside none.
const SHARES: [f32; 3] = [0.8, 0.4, 0.2];

/// Settings, with the stand-ins that they gave.
pub struct Trial {
    pub cost: f32,
    pub sharing: Sharing,
    /// One for each inner split, with its tree.
    pub stand_ins: Vec<(Solved, TaskTree)>,
    /// Each held-out bag's part of one less the area under the ROC curve.
    losses: Vec<f64>,
}

impl Trial {
    fn run(problem: &Problem, starts: &[Start], trees: &[TaskTree], cost: f32, sharing: Sharing) -> Self {
        let solve =
            |(start, tree): (_, &TaskTree)| (problem.solve(start, cost, &tree.affinities(sharing)), tree.clone());
        let (lesson, stand_ins): (_, Vec<_>) = (problem.lesson, starts.par_iter().zip(trees).map(solve).collect());
        let mut sides = [Vec::new(), Vec::new()];
        for (split, (solved, _)) in lesson.splits.iter().zip(&stand_ins) {
            for bag in (0..split.held.len()).filter(|&bag| split.held[bag]) {
                sides[usize::from(lesson.rare[bag])].push(solved.scores[bag]);
            }
        }
        let [abundant, rare] = &sides;
        let pairs = (2 * abundant.len() * rare.len()).max(1) as f64;
        let of_rare = rare.iter().map(|own| abundant.iter().filter(|&other| other >= own).count());
        let of_abundant = abundant.iter().map(|own| rare.iter().filter(|&other| other <= own).count());
        Self {
            cost,
            sharing,
            stand_ins,
            losses: of_rare.chain(of_abundant).map(|wrong| wrong as f64 / pairs).collect(),
        }
    }

    fn loss(&self) -> f64 {
        self.losses.iter().sum()
    }

    /// Whether it beats `other` on the same bags by more than a standard error (DeLong's).
    fn clearly_beats(&self, other: &Self) -> bool {
        let gain = other.loss() - self.loss();
        let mean = gain / self.losses.len() as f64;
        let deviations = other.losses.iter().zip(&self.losses).map(|(other, own)| other - own - mean);
        gain > 2.0 * deviations.map(|deviation| deviation * deviation).sum::<f64>().sqrt()
    }
}

/// The best settings that the lesson leaves open, and the tree to use on all its bags, where `whole` starts a fit.
pub fn tune(problem: &Problem, whole: &Start) -> (Trial, TaskTree) {
    let settings = &problem.lesson.settings;
    let starts: Vec<Start> = problem.lesson.splits.par_iter().map(|split| problem.start(&split.fit)).collect();
    let best_of = |trials: Vec<Trial>| trials.into_iter().min_by(|a, b| a.loss().total_cmp(&b.loss()));
    let tree_of = |start: &Start| match &settings.tree {
        Some(tree) => tree.clone(),
        None if settings.tasks < 3 => TaskTree::flat(settings.tasks),
        None => learn_tree(problem, start, settings.costs[settings.costs.len() / 2]),
    };
    // A tree that had seen the held-out bags would make its inner nodes look better than they are.
    let (trees, tree): (Vec<TaskTree>, _) = (starts.par_iter().map(tree_of).collect(), tree_of(whole));
    let run = |cost, common, auxiliary| Trial::run(problem, &starts, &trees, cost, Sharing { common, auxiliary });
    let by_cost = |Sharing { common, auxiliary }| {
        let trials = settings.costs.iter().map(|&cost| run(cost, common, auxiliary));
        best_of(trials.collect()).expect("a valid lesson has a cost")
    };
    let alone = by_cost(settings.sharing.unwrap_or_default());
    if settings.sharing.is_some() || settings.tasks == 1 {
        return (alone, tree);
    }
    // Sharing gives each weight more bags, so it wants a cost of its own.
    let mut trials = vec![by_cost(Sharing { common: SHARES[0], auxiliary: 0.0 })];
    let cost = trials[0].cost;
    trials.extend(SHARES[1..].iter().map(|&common| run(cost, common, 0.0)));
    let best = trials.iter().chain([&alone]).min_by(|a, b| a.loss().total_cmp(&b.loss()));
    let common = best.map_or(0.0, |best| best.sharing.common);
    let auxiliaries = SHARES.iter().filter(|&&share| !tree.groups.is_empty() && common + share <= 1.0);
    trials.extend(auxiliaries.map(|&auxiliary| run(cost, common, auxiliary)));
    // Among many trials one wins by luck, and sharing between unrelated tasks does harm.
    (best_of(trials).filter(|shared| shared.clearly_beats(&alone)).unwrap_or(alone), tree)
}

/// Clusters the tasks by the cosines between their separate models, in kernel space.
fn learn_tree(problem: &Problem, start: &Start, cost: f32) -> TaskTree {
    let tasks = problem.lesson.settings.tasks;
    let coefficients = problem.solve(start, cost, &TaskTree::flat(tasks).affinities(Sharing::default())).coefficients;
    let mut products = vec![vec![0.0; tasks]; tasks];
    for (products, part) in products.iter_mut().zip(problem.parts(&coefficients)) {
        for ((coefficient, value), &task) in coefficients.iter().zip(part).zip(&problem.tasks) {
            products[usize::from(task)] += f64::from(coefficient * value);
        }
    }
    let cosine = |t: usize, u: usize| products[t][u] / (products[t][t] * products[u][u]).max(1e-30).sqrt();
    TaskTree::cluster(&Vec::from_iter((0..tasks).map(|t| (0..tasks).map(|u| cosine(t, u)).collect())))
}
