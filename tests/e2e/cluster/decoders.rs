//! Mutation fuzzing of what comes from outside: tasks, outcomes and model files. `PROPTEST_CASES` makes it longer.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rarebag_model::{Model, Scorer};
use rarebag_protocol::{Outcome, Task, codec};
use rarebag_tests::Payments;
use rarebag_tests::cluster::{Scene, task};

/// Replaces `removed` bytes somewhere with `inserted`.
#[derive(Clone, Debug)]
struct Edit {
    at: Index,
    removed: usize,
    inserted: Vec<u8>,
}

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let extreme = select(&[0, 1, 255, 1 << 24, (1 << 31) - 1, (1 << 32) - 1, 1 << 40, u64::MAX][..]);
    let inserted = prop_oneof![
        prop::collection::vec(any::<u8>(), 0..4),
        (extreme, select(&[4, 8][..])).prop_map(|(word, size)| word.to_le_bytes()[..size].to_vec()),
        // These keep a JSON header well-formed more often than chance would.
        select(&["0", "9", "-", "1e99", "4294967296"][..]).prop_map(Vec::from),
    ];
    let edit = (any::<Index>(), prop::option::weighted(0.2, 0..40usize), inserted);
    let edit =
        edit.prop_map(|(at, removed, inserted)| Edit { at, removed: removed.unwrap_or(inserted.len()), inserted });
    prop::collection::vec(edit, 1..4)
}

fn mutate(mut bytes: Vec<u8>, edits: Vec<Edit>) -> Vec<u8> {
    for Edit { at, removed, inserted } in edits {
        let start = at.index(bytes.len());
        bytes.splice(start..bytes.len().min(start + removed), inserted);
    }
    bytes
}

static MODEL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let table = Payments { rows: 200, rare_share: 0.2, ..Payments::default() }.two_classes();
    Scene::new(&table, "--method ratio-bagging --members 2 --learner tree").folder.read("local.rbag")
});

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_task_is_refused_or_is_exactly_what_its_bytes_say(edits in edits()) {
        let bytes = mutate(codec::encode(&task(1, 2)), edits);
        if let Ok(task) = codec::decode::<Task>(&bytes) {
            prop_assert_eq!(codec::encode(&task), bytes);
        }
    }

    #[test]
    fn an_outcome_is_refused_or_is_exactly_what_its_bytes_say(edits in edits()) {
        let bytes = mutate(codec::encode(&rarebag_worker::execute(&task(1, 2)).unwrap()), edits);
        if let Ok(outcome) = codec::decode::<Outcome>(&bytes) {
            prop_assert_eq!(codec::encode(&outcome), bytes);
        }
    }

    #[test]
    fn a_model_is_refused_or_can_be_scored_even_with_its_checksum_mended(edits in edits()) {
        let mut bytes = mutate(MODEL[..MODEL.len() - 4].to_vec(), edits);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        if let Ok(model) = Model::from_bytes(&bytes) {
            let row = vec![1.0; model.schema.features.len()];
            prop_assert_eq!(Scorer::new(&model).predict_row(&row).len(), model.heads.len());
        }
    }
}
