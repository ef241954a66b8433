//! `rarebag stream`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use rarebag_amqp::Outlet;
use rarebag_store::is_url;
use rarebag_stream::{Biased, Sampling, StreamSettings};
use rarebag_table::{Objective, Output};
use tokio::signal::unix::{SignalKind, signal};

use super::Usage;
use super::console::Console;
use super::flags::{ReportFlag, one_of};
use crate::broker::{BrokerArgs, runtime};
use crate::reading::{ReadingArgs, RoleArgs};
use crate::stream::service::{Outputs, Service, SoFar, Stopped, Unread};
use crate::stream::sink::{Sink, is_json_lines};
use crate::stream::store::Store;
use crate::{Cancel, Effort, Ratio, Roles, Threshold};

const METHOD: &str = "Method";
const LABELS: &str = "Late labels";
const SERVICE: &str = "Running as a service";

/// Predict each row, then learn from it, and keep up as the data drifts
#[derive(clap::Args)]
#[command(after_help = "Example:
  rarebag stream payments.csv --label fraud --report drift.html
  rarebag stream 'amqp://mq?queue=payments' --label fraud --id id --checkpoint state \\
    --predictions 'amqp://mq?queue=alerts'")]
#[command(mut_args = |arg| if ["weight", "group", "time", "bag", "tasks"].contains(&arg.get_id().as_str()) { arg.hide(true) } else { arg })]
pub(super) struct Stream {
    /// Rows in order of time: files, - for stdin, or a queue of JSON objects as amqp://HOST/VHOST?queue=NAME
    #[arg(required = true)]
    source: Vec<PathBuf>,
    /// Where to write the model
    #[arg(long, short, value_name = "FILE", default_value = "model.rbag")]
    out: PathBuf,
    /// Write each row's prediction: to a .csv, .tsv, .jsonl or .parquet file, - for stdout, or a queue
    #[arg(long, value_name = "DEST")]
    predictions: Option<PathBuf>,
    /// Input columns to copy to the predictions, beside the id
    #[arg(long, value_name = "COL,..", value_delimiter = ',', requires = "predictions")]
    keep: Vec<String>,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    roles: RoleArgs,
    #[command(flatten)]
    method: MethodFlags,
    /// Keep the whole state in this file, and resume from it if it exists
    #[arg(long, value_name = "FILE", help_heading = SERVICE)]
    checkpoint: Option<PathBuf>,
    /// How often to log, and to write the checkpoint, model and report
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds, help_heading = SERVICE)]
    interval: Duration,
    /// End once a pipe or queue has been silent for this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = SERVICE)]
    until_idle: Option<Duration>,
    #[command(flatten)]
    broker: BrokerArgs,
    #[command(flatten)]
    reading: ReadingArgs,
}

#[derive(clap::Args)]
struct MethodFlags {
    /// The class to find [default: 1, true or yes; else the less frequent at first]
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true, help_heading = METHOD)]
    rare: Option<String>,
    /// When to raise an alert: 0.3, f1, recall=0.9, precision=0.8, alerts=0.5%, or cost=1:50 (false alarm : miss)
    #[arg(long, value_name = "RULE", default_value_t, help_heading = METHOD)]
    threshold: Threshold,
    /// The labelled rows from one update to the next
    #[arg(long, value_name = "ROWS", default_value_t = StreamSettings::default().chunk, help_heading = METHOD)]
    chunk: usize,
    /// The most members to keep
    #[arg(long, value_name = "N", default_value_t = StreamSettings::default().members, help_heading = METHOD)]
    members: usize,
    /// Trades time for quality
    #[arg(long, default_value_t, value_parser = one_of::<Effort>(), help_heading = METHOD)]
    effort: Effort,
    /// Members' ratios, rare:abundant, cycled [default: as their windows give]
    #[arg(long, value_name = "1:3,1:20,..", value_delimiter = ',', help_heading = METHOD)]
    ratios: Option<Vec<Ratio>>,
    /// In place of the default method, fit one gain-ratio tree to each chunk, on rows sampled by this rule
    #[arg(long, value_name = "RULE", value_parser = one_of::<Sampling>(), help_heading = METHOD)]
    sampling: Option<Sampling>,
    /// The share of each chunk that --sampling draws
    #[arg(long, value_name = "SHARE", default_value_t = 0.5, requires = "sampling", help_heading = METHOD)]
    rate: f64,
    /// Weigh each row that --sampling draws by one over its chance
    #[arg(long, requires = "sampling", help_heading = METHOD)]
    reweigh: bool,
    /// Equal seeds give equal models
    #[arg(long, value_name = "N", default_value_t, help_heading = METHOD)]
    seed: u64,
    /// Joins a later record with a label to the row with the same value here, and tells repeated records
    #[arg(long, value_name = "COL", help_heading = LABELS)]
    id: Option<String>,
    /// How many of the latest rows may still get a label
    #[arg(long, value_name = "ROWS", default_value_t = StreamSettings::default().buffer, requires = "id", help_heading = LABELS)]
    buffer: usize,
    /// Hold each label back for this many rows, to see on old data what lateness costs
    #[arg(long, value_name = "ROWS", default_value_t, help_heading = LABELS)]
    delay: usize,
}

impl MethodFlags {
    fn settings(self) -> StreamSettings {
        let Self { rare, threshold, chunk, members, effort, ratios, sampling, rate, reweigh, seed, id, buffer, delay } =
            self;
        let biased = sampling.map(|sampling| Biased { sampling, rate, reweigh });
        StreamSettings { chunk, members, biased, effort, ratios, rare, threshold, id, buffer, delay, seed }
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give seconds, such as 10 or 0.5")
}

impl Stream {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let (roles, settings, dash) = (self.roles.roles(), self.method.settings(), Path::new("-"));
        settings.check()?;
        check(&roles)?;
        let to_stdout = self.predictions.as_deref() == Some(dash);
        ensure!(!(to_stdout && console.json), Usage("--json cannot share stdout with --predictions -".into()));
        ensure!(
            self.out != dash && self.checkpoint.as_deref() != Some(dash),
            Usage("--out and --checkpoint must name files".into())
        );
        ensure!(
            !self.checkpoint.as_deref().is_some_and(is_url),
            Usage("--checkpoint must be on a disk, where it can be locked".into())
        );
        let queues = self.source.iter().map(|source| self.broker.queue(source)).collect::<anyhow::Result<Vec<_>>>()?;
        let is_pipe = |path: &PathBuf| path == dash || path.exists() && !path.is_file() && !path.is_dir();
        let is_live = queues.iter().any(Option::is_some) || self.source.iter().any(is_pipe);
        ensure!(!is_live || self.source.len() == 1, Usage("a pipe or a queue must be the only source".into()));
        ensure!(is_live || self.until_idle.is_none(), Usage("--until-idle applies only to a pipe or a queue".into()));
        let queue = queues.into_iter().next().flatten();

        // No output may replace an input, or another output.
        let files = if queue.is_some() { &[][..] } else { &self.source };
        let named = [Some(&self.out), self.checkpoint.as_ref(), self.predictions.as_ref()];
        let absolute = |path: &PathBuf| if is_url(path) { Ok(path.clone()) } else { std::path::absolute(path) };
        let named: Vec<_> = named.into_iter().flatten().map(absolute).collect::<Result<_, _>>()?;
        let is_doubled = (1..named.len()).any(|at| named[..at].contains(&named[at]));
        ensure!(!is_doubled, Usage("--out, --checkpoint and --predictions must differ".into()));
        let open_sink = |path: &Path| match self.broker.queue(path)? {
            Some(own) if queue.as_ref().is_some_and(|queue| queue.to_string() == own.to_string()) => {
                Err(Usage("--predictions names the queue that is read".into()).into())
            }
            Some(own) => Ok(Sink::Queue(Outlet::open(own)?.into())),
            None => Sink::file(path, files, is_live || self.checkpoint.is_some()),
        };
        let outputs = Outputs {
            model: Output::file(Some(&self.out), files)?,
            report: self.report.output(&[files, &named].concat())?,
            store: self.checkpoint.as_deref().map(|path| Store::open(path, files)).transpose()?,
            predictions: self.predictions.as_deref().map(open_sink).transpose()?,
            interval: self.interval,
            is_live: is_live || self.checkpoint.is_some(),
            is_redelivered: queue.is_some(),
            stop: stop_on_signal()?,
            so_far: SoFar::default(),
        };
        let mut keep: Vec<String> = Vec::new();
        for name in settings.id.iter().chain(&self.keep).filter(|_| self.predictions.is_some()) {
            ensure!(
                !["prediction", "probability"].contains(&name.as_str()),
                Usage(format!("two columns would be called {name:?}; check --keep"))
            );
            keep.extend((!keep.contains(name)).then(|| name.clone()));
        }
        if queue.is_some() && settings.id.is_none() {
            tracing::warn!(
                "without --id, a crash just after a checkpoint may leave its last messages to be learnt again"
            );
        }
        let (label, dispatcher) = (roles.label.clone(), self.broker.endless_dispatcher(drop)?);
        let mut service = Service { roles, settings, keep, dispatcher, stream: None, outputs };
        service.resume()?;
        let read = match (queue, &self.source[..]) {
            (Some(queue), _) => service.read_queue(queue, self.reading.options(), self.until_idle),
            (None, [path]) if is_live || is_json_lines(path) => {
                service.read_pipe(path, self.reading.options(), self.until_idle).map(|()| 0)
            }
            (None, paths) => service.read_files(&self.reading.open(paths)?).map(|()| 0),
        };
        let was_stopped = service.outputs.stop.is_cancelled();
        let (summary, has_model) = match read {
            // The reader of the pipe has all that it wants.
            Err(error) if error.is::<Unread>() => return Ok(()),
            Ok(_) if was_stopped && !is_live => return Err(Stopped.into()),
            Ok(_) if was_stopped && service.stream.is_none() => return Ok(()),
            read => service.finish(read?)?,
        };
        if to_stdout {
            tracing::info!("{}", summary.to_string().trim_end())
        } else {
            console.summary(&summary)?
        }
        let labelled = summary.stream.counts.labelled;
        ensure!(
            has_model || was_stopped,
            "there is no model: it needs two classes in {label:?}, and {labelled} rows had a label"
        );
        if has_model {
            tracing::info!("wrote {}", self.out.display());
        }
        Ok(())
    }
}

fn check(Roles { objective, weight, group, time, .. }: &Roles) -> Result<(), Usage> {
    let faults = [
        (*objective == Some(Objective::Regress), "--objective regress does not apply: a stream learns classes"),
        (weight.is_some(), "--weight does not apply to a stream; --ignore the column"),
        (
            group.is_some() || time.is_some(),
            "--group and --time do not apply: a stream is judged in the order of its rows",
        ),
    ];
    faults.into_iter().find(|&(holds, _)| holds).map_or(Ok(()), |(_, fault)| Err(Usage(fault.into())))
}

/// A first signal ends the stream in good order, and a second at once.
fn stop_on_signal() -> anyhow::Result<Cancel> {
    let (runtime, stop) = (runtime()?, Cancel::default());
    let listen = |kind| runtime.block_on(async { signal(kind) });
    let (mut terminate, mut interrupt, switch) =
        (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?, stop.clone());
    std::thread::spawn(move || {
        let mut next = || {
            runtime.block_on(async {
                tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            })
        };
        next();
        tracing::info!("stopping; a second signal stops at once");
        switch.cancel();
        next();
        crate::interrupt::exit_interrupted();
    });
    Ok(stop)
}
