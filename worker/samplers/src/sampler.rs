//! The list of samplers.

use serde::{Deserialize, Serialize};

use crate::{
    job::{Change, Job, Target},
    over, under,
};

/// What a sampler does to a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Cuts it to a given size.
    Cuts,
    /// Removes the rows that its rule picks, however many they are.
    Cleans,
    /// Raises it to a given size.
    Adds,
}

pub(crate) trait Sample {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change;
}

macro_rules! samplers {
    ($($name:literal => $side:ident::$file:ident::$sampler:ident, $effect:ident;)*) => {
        /// A sampler with its options. In JSON it reads `{"near-miss": {"version": 2}}`; options have defaults.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Sampler {
            $(#[doc = concat!("`", $name, "`")] #[serde(rename = $name)] $sampler($side::$file::$sampler),)*
        }

        impl Sampler {
            /// Every sampler's name.
            pub const NAMES: &[&str] = &[$($name),*];

            /// Its name.
            pub fn name(&self) -> &'static str {
                match self { $(Self::$sampler(_) => $name,)* }
            }

            /// What it does to a class.
            pub fn effect(&self) -> Effect {
                match self { $(Self::$sampler(_) => Effect::$effect,)* }
            }

            pub(crate) fn sample(&self, job: &Job, targets: &[Target]) -> Change {
                match self { $(Self::$sampler(sampler) => sampler.sample(job, targets),)* }
            }
        }
    };
}

samplers! {
    "random-under" => under::random::RandomUnder, Cuts;
    "near-miss" => under::near_miss::NearMiss, Cuts;
    "tomek" => under::tomek::Tomek, Cleans;
    "enn" => under::edited::Enn, Cleans;
    "repeated-enn" => under::edited::RepeatedEnn, Cleans;
    "all-knn" => under::edited::AllKnn, Cleans;
    "condensed-nn" => under::condensed::CondensedNn, Cleans;
    "one-sided" => under::condensed::OneSided, Cleans;
    "neighbourhood-cleaning" => under::edited::NeighbourhoodCleaning, Cleans;
    "instance-hardness" => under::hardness::InstanceHardness, Cuts;
    "cluster-centroids" => under::clusters::ClusterCentroids, Cuts;
    "cluster-medoids" => under::clusters::ClusterMedoids, Cuts;
    "random-over" => over::random::RandomOver, Adds;
    "smote" => over::smote::Smote, Adds;
    "borderline-smote" => over::borderline::BorderlineSmote, Adds;
    "svm-smote" => over::svm::SvmSmote, Adds;
    "kmeans-smote" => over::kmeans::KmeansSmote, Adds;
    "adasyn" => over::adasyn::Adasyn, Adds;
    "gan" => over::gan::Gan, Adds;
}

/// A whole number from `LEAST` to `MOST`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "usize", into = "usize")]
pub struct Between<const LEAST: usize, const MOST: usize>(pub(crate) usize);

/// A number of neighbours, seeds, clusters or rounds.
pub type Count = Between<1, 1000>;

impl<const LEAST: usize, const MOST: usize> TryFrom<usize> for Between<LEAST, MOST> {
    type Error = String;

    fn try_from(value: usize) -> Result<Self, String> {
        if (LEAST..=MOST).contains(&value) {
            Ok(Self(value))
        } else {
            Err(format!("{value} is not from {LEAST} to {MOST}"))
        }
    }
}

impl<const LEAST: usize, const MOST: usize> From<Between<LEAST, MOST>> for usize {
    fn from(value: Between<LEAST, MOST>) -> Self {
        value.0
    }
}

/// A real number from 0 to 1000.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Factor(pub(crate) f64);

impl TryFrom<f64> for Factor {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        if (0.0..=1000.0).contains(&value) { Ok(Self(value)) } else { Err(format!("{value} is not from 0 to 1000")) }
    }
}

impl From<Factor> for f64 {
    fn from(value: Factor) -> Self {
        value.0
    }
}
