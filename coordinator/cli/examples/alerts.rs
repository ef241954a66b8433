//! Trains on the example table, then scores and explains one new row.
//!
//! From the root of the checkout: `cargo run --release --example alerts`

use rarebag::{Data, Trainer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut trainer = Trainer::new("label");
    trainer.settings.threshold = "recall=0.95".parse()?;
    let trained = trainer.fit(&Data::file("examples/hypothyroid.csv")?)?;
    println!("{}", trained.summary());

    // Every column must be named, but may be null.
    let columns = trained.model.inspect().schema.into_iter();
    let mut patient: serde_json::Map<_, _> = columns.map(|column| (column.name, ().into())).collect();
    patient.extend([("TSH", 48), ("TT4", 30), ("FTI", 25)].map(|(name, value)| (name.to_owned(), value.into())));

    let predictions = trained.model.predict_rows(&[patient], 3)?;
    println!("A new patient's probability is {:.3}, because of", predictions.values()[[0, 0]]);
    for reason in &predictions.reasons[0].strongest {
        println!("  {} = {}: {:+.2}", reason.column, reason.value.as_deref().unwrap_or("missing"), reason.contribution);
    }
    Ok(())
}
