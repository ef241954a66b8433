//! Samplers run one after another, and the way to write them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Effect, SampleError, Sampler, Strategy};

const SHORTHANDS: [(&str, &str); 2] = [("smote-enn", "smote+enn"), ("smote-tomek", "smote+tomek")];

/// One sampler of a chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// The sampler.
    pub sampler: Sampler,
    /// What it works on. After an oversampler, a cleaner's `Auto` means every class.
    #[serde(default)]
    pub strategy: Strategy,
    /// Measure distances in the columns' own units, as imbalanced-learn does, not in standard deviations.
    #[serde(default)]
    pub unscaled: bool,
    /// Let a cleaner remove every row of a class, as imbalanced-learn does. Otherwise such a class is left as it was.
    #[serde(default)]
    pub may_empty: bool,
    /// For an oversampler: after the strategy, every class is made this many times as large.
    #[serde(default)]
    pub times: Option<f64>,
}

impl Step {
    pub(crate) fn check(&self) -> Result<(), String> {
        let (name, adds) = (self.sampler.name(), self.sampler.effect() == Effect::Adds);
        match (&self.strategy, self.times) {
            (Strategy::Entropy(_), _) | (_, Some(_)) if !adds => {
                Err(format!("{name}: only samplers that add rows take `entropy` and `times`"))
            }
            (Strategy::Entropy(Some(target)), _) if !(target.is_finite() && *target >= 0.0) => {
                Err(format!("{name}: entropy is the imbalance to leave, 0 or more, as in entropy=0.05"))
            }
            (_, Some(times)) if !(1.0..=1e6).contains(&times) => Err(format!("{name}: times is from 1 to 1000000")),
            _ => Ok(()),
        }
    }
}

/// Samplers, each run on the result of the one before. Written as in `smote/neighbours=3/ratio=1:4+random-under`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chain(pub Vec<Step>);

impl Chain {
    /// The samplers' names, then those of the usual chains.
    pub fn names() -> impl Iterator<Item = &'static str> {
        Sampler::NAMES.iter().copied().chain(SHORTHANDS.map(|(name, _)| name))
    }

    /// Whether any step can aim at a ratio.
    pub fn takes_ratio(&self) -> bool {
        self.0.iter().any(|step| step.sampler.effect() != Effect::Cleans)
    }

    /// Aims the last step that can at `ratio` rare rows for each abundant row, unless it has a strategy of its own.
    /// A ratio replaces entropy balancing.
    #[must_use]
    pub fn with_ratio(mut self, ratio: f64) -> Self {
        let last = self.0.iter_mut().rfind(|step| step.sampler.effect() != Effect::Cleans);
        if let Some(step) = last.filter(|step| matches!(step.strategy, Strategy::Auto | Strategy::Entropy(_))) {
            step.strategy = Strategy::Ratio(ratio);
        }
        self
    }

    /// Whether a step trains a GAN, which a worker can do.
    pub fn trains(&self) -> bool {
        self.0.iter().any(|step| matches!(step.sampler, Sampler::Gan(_)))
    }

    pub(crate) fn strategy(&self, index: usize, sizes: &[usize]) -> Strategy {
        let (step, is_cleaner) = (&self.0[index], |step: &Step| step.sampler.effect() == Effect::Cleans);
        let follows_growth = self.0[..index].iter().any(|step| step.sampler.effect() == Effect::Adds);
        match (&step.strategy, self.0[index + 1..].iter().rfind(|step| !is_cleaner(step))) {
            (Strategy::Auto, _) if is_cleaner(step) && follows_growth => Strategy::All,
            // Going all the way would leave the later step nothing to do, so meet it half way.
            (Strategy::Auto, Some(last)) if !is_cleaner(step) => {
                let present = || sizes.iter().filter(|&&size| size > 0).map(|&size| size as f64);
                let now = present().fold(f64::MAX, f64::min) / present().fold(1.0, f64::max);
                Strategy::Ratio((now * if let Strategy::Ratio(end) = last.strategy { end } else { 1.0 }).sqrt())
            }
            (Strategy::Auto, _) if matches!(step.sampler, Sampler::Gan(_)) => Strategy::Entropy(None),
            (strategy, _) => strategy.clone(),
        }
    }
}

impl FromStr for Chain {
    type Err = SampleError;

    fn from_str(text: &str) -> Result<Self, SampleError> {
        let mut steps = Vec::new();
        for part in text.split('+') {
            let (name, options) = part.split_at(part.find('/').unwrap_or(part.len()));
            let names = SHORTHANDS.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long);
            for (index, name) in names.split('+').enumerate() {
                // A shorthand's options go to its first sampler, but its switches go to both.
                let is_for = |option: &&str| index == 0 || ["unscaled", "may-empty"].contains(option);
                let options = options.split('/').skip(1).filter(is_for);
                steps.push(parse_step(name, options).map_err(SampleError::Setting)?);
            }
        }
        Ok(Self(steps))
    }
}

fn parse_step<'a>(name: &str, options: impl Iterator<Item = &'a str>) -> Result<Step, String> {
    if !Sampler::NAMES.contains(&name) {
        return Err(format!(
            "no sampler is called {name:?}; choose from {}",
            Vec::from_iter(Chain::names()).join(", ")
        ));
    }
    let (mut fields, mut strategy, mut unscaled, mut may_empty) = (Map::new(), Strategy::Auto, false, false);
    let (mut times, number) = (None, |text: &str| Some(text.parse().unwrap_or(f64::NAN)));
    for option in options {
        match option.split_once('=').unwrap_or((option, "true")) {
            ("unscaled", "true") => unscaled = true,
            ("may-empty", "true") => may_empty = true,
            ("times", factor) => times = number(factor),
            ("entropy", _) if matches!(strategy, Strategy::Ratio(_)) => {}
            ("entropy", target) => strategy = Strategy::Entropy(number(target).filter(|_| target != "true")),
            ("ratio", ratio) => {
                let (rare, abundant) = ratio.split_once(':').unwrap_or((ratio, "1"));
                let value = rare.parse::<f64>().ok().zip(abundant.parse::<f64>().ok()).map(|(a, b)| a / b);
                let value = value.filter(|value| value.is_finite() && *value > 0.0);
                strategy =
                    Strategy::Ratio(value.ok_or_else(|| format!("{name}: write ratio={ratio} as in ratio=1:3"))?);
            }
            ("classes", classes) => {
                strategy = serde_json::from_value(json!(classes)).map_err(|_| {
                    format!("{name}: classes must be all, minority, majority, not-minority or not-majority")
                })?;
            }
            (key, value) => {
                fields.insert(key.into(), value.parse().unwrap_or_else(|_| json!(value)));
            }
        }
    }
    let sampler = serde_json::from_value(json!({ name: fields })).map_err(|cause| format!("{name}: {cause}"))?;
    let step = Step { sampler, strategy, unscaled, may_empty, times };
    step.check().map(|()| step)
}

impl fmt::Display for Chain {
    /// Writes only the options that differ from their defaults. Counts and lists of classes have no written form.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let written = self.0.iter().map(written_step).collect::<Vec<_>>().join("+");
        out.pad(SHORTHANDS.iter().find(|(_, long)| *long == written).map_or(&written, |(short, _)| short))
    }
}

fn written_step(step: &Step) -> String {
    let name = step.sampler.name();
    let plain = |value: &Value| value.as_f64().map_or_else(|| value.to_string().replace('"', ""), |x| x.to_string());
    let (own, usual) = (json!(step.sampler), json!(parse_step(name, [].into_iter()).ok().map(|step| step.sampler)));
    let changed = own[name].as_object().into_iter().flatten().filter(|(key, value)| usual[name][key] != **value);
    let mut parts = vec![name.to_owned()];
    parts.extend(changed.map(|(key, value)| format!("{key}={}", plain(value))));
    match &step.strategy {
        Strategy::Auto | Strategy::Counts(_) | Strategy::Classes(_) => {}
        Strategy::Ratio(ratio) if ratio.recip().fract() == 0.0 => parts.push(format!("ratio=1:{}", ratio.recip())),
        Strategy::Ratio(ratio) => parts.push(format!("ratio={ratio}")),
        Strategy::Entropy(target) => parts.push(target.map_or("entropy".into(), |nats| format!("entropy={nats}"))),
        named => parts.push(format!("classes={}", plain(&json!(named)))),
    }
    parts.extend(step.times.map(|times| format!("times={times}")));
    parts.extend(step.unscaled.then(|| "unscaled".to_owned()));
    parts.extend(step.may_empty.then(|| "may-empty".to_owned()));
    parts.join("/")
}
