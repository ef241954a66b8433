//! `rarebag export`

use std::path::PathBuf;

use rarebag_table::Output;

use super::{Usage, console::Console, flags::ModelFlags};

/// Write a model as ONNX, to score where rarebag is not installed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rarebag export model.rbag --out model.onnx")]
pub(super) struct Export {
    #[command(flatten)]
    model: ModelFlags,
    /// Where to write
    #[arg(long, short, value_name = "FILE.onnx")]
    out: PathBuf,
}

impl Export {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let is_onnx = self.out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"));
        anyhow::ensure!(is_onnx, Usage("--out must end in .onnx, the one format that can be exported".into()));
        let output = Output::file(Some(&self.out), &self.model.inputs(&[]))?;
        let bytes = self.model.load()?.to_onnx()?;
        output.write_bytes(&bytes)?;
        tracing::info!("wrote {}", self.out.display());
        console.json_only(&serde_json::json!({ "bytes": bytes.len() }))
    }
}
