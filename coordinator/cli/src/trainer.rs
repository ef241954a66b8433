//! From labelled rows to a model.

use rarebag_coordinator::{Dispatcher, Intake, Settings, job_key};
use rarebag_table::{Label, Learned, Roles, Summary};

use crate::{Data, Error, JobName, Model, Result, Training, intake};

/// What to learn, and how.
///
/// ```
/// use rarebag::{Data, Effort, Trainer};
///
/// let mut trainer = Trainer::new("label");
/// trainer.settings.effort = Effort::Quick;
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/hypothyroid.csv");
/// let trained = trainer.fit(&Data::file(path)?)?;
/// assert_eq!(trained.summary().data.rows, 3163);
/// # Ok::<(), rarebag::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Trainer {
    /// What the columns are for.
    pub roles: Roles,
    /// The method and its settings.
    pub settings: Settings,
    /// The rare class as the table spells it. The default is the least frequent.
    pub rare: Option<String>,
}

/// A new model, with what was learnt of its table.
pub struct Trained {
    /// The model.
    pub model: Model,
    /// What was understood of the table.
    pub data: Summary,
    reused_members: usize,
}

impl Trained {
    /// What `rarebag train` prints.
    pub fn summary(&self) -> Training {
        Training { data: self.data.clone(), model: self.model.inspect(), reused_members: self.reused_members }
    }
}

impl Trainer {
    /// The default method, for the column `label`.
    pub fn new(label: &str) -> Self {
        Self { roles: Roles { label: label.to_owned(), ..Roles::default() }, ..Self::default() }
    }

    /// Trains on the threads of this process.
    pub fn fit(&self, data: &Data) -> Result<Trained> {
        self.fit_on(data, |_| Ok(Dispatcher::local()))
    }

    /// Trains wherever a [`Dispatcher`] sends tasks. It also reports progress, and lets another thread cancel.
    /// `dispatcher` is called once the table is read, and for a long table also before, to have it scanned.
    pub fn fit_on<E: From<Error>>(
        &self,
        data: &Data,
        mut dispatcher: impl FnMut(JobName) -> Result<Dispatcher, E>,
    ) -> Result<Trained, E> {
        let intake = Intake::new(&data.0, &self.roles, &self.settings).map_err(Error::from)?;
        let Learned { dataset, summary, .. } = intake::read(intake, &mut dispatcher)?;
        let settings = self.settings_for(&dataset.schema.label)?;
        let mut dispatcher = dispatcher(JobName::of_training(&|| Some(job_key(&dataset, &settings))))?;
        let model = rarebag_coordinator::train(&dataset, &settings, &mut dispatcher).map_err(Error::from)?;
        data.0.check().map_err(Error::from)?;
        Ok(Trained { model: model.into(), data: summary, reused_members: dispatcher.reused() })
    }

    /// The settings, with the rare class looked up among `label`'s.
    pub(crate) fn settings_for(&self, label: &Label) -> Result<Settings> {
        let Some(rare) = &self.rare else { return Ok(self.settings.clone()) };
        let class = label.class_of(rare).ok_or_else(|| Error::UnknownRare {
            rare: rare.clone(),
            column: label.column.clone(),
            holds: match &label.classes[..] {
                [] => "numbers to regress; add --objective classify to take them as classes".to_owned(),
                classes => format!("{:?}", &classes[..classes.len().min(12)]),
            },
        })?;
        Ok(Settings { rare: Some(class.into()), ..self.settings.clone() })
    }
}
