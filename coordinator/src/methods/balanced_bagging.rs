//! Independent members, each on all rare rows and its own draw of as many abundant ones.

use rarebag_tree::TreeSettings;

use super::stages::{EQUAL, Stage, conclude, member_count, whole_tree};
use crate::{Dispatcher, Learner, TrainError, goal::Goal, members, merge::Fit};

/// Liu, Wu and Zhou, 2009, with gradient boosting in place of AdaBoost.
pub fn easy_ensemble(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    fit(goal, 10, Learner::Boosting, |usual| TreeSettings { trees: 64, depth: 4, ..usual }, dispatcher)
}

/// Chen, Liaw and Breiman, 2004.
pub fn balanced_forest(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let one_of_the_forest =
        |usual: TreeSettings| TreeSettings { column_share: usual.column_share, ..whole_tree(usual) };
    fit(goal, 100, Learner::Forest, one_of_the_forest, dispatcher)
}

/// Barandela, Valdovinos and Sanchez, 2003.
pub fn under_bagging(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    fit(goal, 50, Learner::Tree, |usual| TreeSettings { row_share: 0.8, ..whole_tree(usual) }, dispatcher)
}

fn fit(
    goal: &Goal,
    usual_count: usize,
    usual: Learner,
    adjust: fn(TreeSettings) -> TreeSettings,
    dispatcher: &mut Dispatcher,
) -> Result<Fit, TrainError> {
    let (stages, count) = (Stage::all(goal), member_count(goal, usual_count));
    let plans = stages.iter().flat_map(|stage| (0..count).map(|member| stage.plan(member, usual, adjust))).collect();
    let chunk_of = |index: usize, _| stages[index / count].balanced(index % count, &stages[index / count].abundant);
    conclude(&stages, members::fit(goal, plans, &chunk_of, dispatcher)?, EQUAL)
}
