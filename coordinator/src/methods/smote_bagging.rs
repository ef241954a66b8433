//! SMOTEBagging (Wang and Yao, 2009). Every member has balanced classes. From one member to the next, less of the rare
//! class's growth comes from SMOTE, and more from counting its rows several times.

use rarebag_samplers::Chain;
use rarebag_tree::TreeSettings;
use rayon::prelude::*;

use super::{
    cost_sensitive::at_ratio,
    resampled::{Mixture, Source, fit_mixtures},
    stages::{EQUAL, Stage, conclude, member_count, whole_tree},
};
use crate::{Dispatcher, Learner, TrainError, goal::Goal, merge::Fit};

/// The share of SMOTE falls in this many steps, then starts again.
const STEPS: usize = 10;
/// A wave is cut short where its members' new rows would hold more cells than this.
const WAVE_CELLS: usize = 1 << 25;

pub fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let (job, stages, smote) = (goal.job, Stage::all(goal), "smote".parse::<Chain>()?);
    let members: Vec<usize> = (0..member_count(goal, 50)).collect();
    let mut trained = Vec::new();
    for stage in &stages {
        let source = Source::new(goal, stage.split.fit);
        let mix = |&member: &usize| {
            let ratio = stage.ratio(member).abundant_per_rare();
            let share = (STEPS - member % STEPS) as f64 / STEPS as f64;
            let Mixture { rows, made } =
                source.resample(&smote.clone().with_ratio(share / ratio), stage.seed(member))?;
            Ok::<_, TrainError>(Mixture { rows: at_ratio(goal, rows, ratio), made })
        };
        for wave in members.chunks((WAVE_CELLS / (job.rows() * job.data.table.width()).max(1)).max(2)) {
            let bagged = |usual| TreeSettings { row_share: 0.63, ..whole_tree(usual) };
            let plans = wave.iter().map(|&member| stage.plan(member, Learner::Tree, bagged)).collect();
            let mixtures = wave.par_iter().map(mix).collect::<Result<_, _>>()?;
            trained.extend(fit_mixtures(goal, plans, mixtures, stage.seed(wave[0]), dispatcher)?);
        }
    }
    conclude(&stages, trained, EQUAL)
}
