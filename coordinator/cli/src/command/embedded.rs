//! The training flags, for a program that offers them in another form.

use anyhow::anyhow;
use clap::{Arg, Args, Command, FromArgMatches, error::ContextKind};

use super::flags::TrainFlags;
use crate::{Dispatcher, JobName, Trainer};

/// The flags that `train` and `compare` share.
pub struct Flags(TrainFlags);

fn parser() -> Command {
    let names_columns = |flag: &Arg| flag.get_value_names().is_some_and(|names| names[0].starts_with("COL"));
    let flags = TrainFlags::augment_args(Command::new("rarebag").no_binary_name(true).disable_help_flag(true));
    flags.mut_args(|flag| if names_columns(&flag) { flag.value_delimiter(None) } else { flag })
}

impl Flags {
    /// Their names, without the dashes.
    pub fn names() -> impl Iterator<Item = String> {
        Vec::from_iter(parser().get_arguments().filter_map(Arg::get_long).map(str::to_owned)).into_iter()
    }

    /// Reads words such as `--seed=3`. A flag that lists columns is repeated for each, so names may hold commas.
    pub fn parse(words: Vec<String>) -> anyhow::Result<Self> {
        let flags = parser().try_get_matches_from(words).and_then(|matches| TrainFlags::from_arg_matches(&matches));
        flags.map(Self).map_err(|error| {
            let printed = error.to_string();
            let cause = printed.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            // The name of a flag's value, as in `--seed <N>`, means nothing where it is not typed.
            let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
            let cause = cause.replace(&format!("'{flag}'"), flag.split(' ').next().unwrap_or_default());
            anyhow!("{}", cause.split_whitespace().collect::<Vec<_>>().join(" "))
        })
    }

    /// What they ask for.
    pub fn trainer(&self) -> Trainer {
        self.0.trainer()
    }

    /// Where they say a job's tasks should run. Ctrl-C is left to the caller, who cancels the dispatcher.
    pub fn dispatcher(&self, job: JobName) -> anyhow::Result<Dispatcher> {
        self.0.broker.dispatcher_with(job, |_| Ok(()))
    }
}
