//! Learning-rate schedules.

/// How the learning rate changes over a run.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Schedule {
    /// It stays as it starts.
    Constant,
    /// It is divided by ten at each of these shares of the run.
    DropsAt(Vec<f64>),
    /// It falls along half a cosine wave, to a hundredth of its start.
    Cosine,
}

impl Schedule {
    /// The multiple of the starting rate, once `progress` (0 to 1) of the run is done.
    pub fn factor(&self, progress: f64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::DropsAt(shares) => shares.iter().filter(|&&share| progress >= share).map(|_| 0.1).product(),
            Self::Cosine => 0.01 + 0.99 * 0.5 * (1.0 + (std::f64::consts::PI * progress.min(1.0)).cos()),
        }
    }
}
