//! What a fit may demand of its inference, beyond a table on one processor.

use super::problem::{Problem, Start};
use dkp_core::{Error, Layout, Result, message};

/// Something that not every [`Inference`](crate::Inference) can do. Each says which it [refuses](crate::Inference::refusal).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Demand {
    /// The data are images.
    Images,
    /// They are the nodes of a graph.
    Graph,
    /// They are sequences.
    Sequences,
    /// The read-out conditions on the training rows, as that of the default for tables does.
    KeptRows,
    /// The run is on a GPU.
    Card,
    /// It is in single precision.
    SinglePrecision,
    /// Several processes share it.
    Ranks,
    /// It starts from an earlier fit.
    WarmStart,
    /// It goes on from a checkpoint.
    Resume,
}

/// The demands that no inference meets together with [`Demand::KeptRows`], each with the reason.
const NOT_WITH_KEPT_ROWS: [(Demand, &str); 2] =
    [(Demand::Graph, "it takes rows one by one"), (Demand::Sequences, "they need inducing points of their own")];

impl Demand {
    /// Those of a problem.
    fn all_of(Problem { start, data, settings }: &Problem<'_>) -> Vec<Self> {
        let layout = data.schema().layout();
        let all = [
            (Self::Images, layout.positions().is_some()),
            (Self::Graph, layout == Layout::Graph),
            (Self::Sequences, layout.token_columns().is_some()),
            (Self::KeptRows, start.model().conditioning().is_some()),
            (Self::Card, settings.device.is_card()),
            (Self::SinglePrecision, !settings.precision.is_double()),
            (Self::Ranks, settings.ranks.is_some()),
            (Self::WarmStart, matches!(start, Start::Warm(_))),
            (Self::Resume, matches!(start, Start::Resume(_))),
        ];
        all.into_iter().filter_map(|(demand, is_made)| is_made.then_some(demand)).collect()
    }

    /// What cannot be done, and what to do instead.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Images => ("fit images", "use another engine"),
            Self::Graph => ("fit a graph", "use another engine"),
            Self::Sequences => ("fit sequences", "use another engine"),
            Self::KeptRows => ("fit a read-out that conditions on rows, as the default's does", "use another engine"),
            Self::Card => ("run on a GPU", "leave the device out"),
            Self::SinglePrecision => ("run in single precision", "leave the precision out"),
            Self::Ranks => ("be shared among ranks", "use one process"),
            Self::WarmStart => ("start from an earlier fit", "fit the model afresh"),
            Self::Resume => ("be resumed", "start afresh"),
        }
    }

    /// Refuses a problem that the inference called `name` has a `refusal` for, or that none could solve.
    pub(super) fn check(
        problem: &Problem<'_>,
        name: &str,
        refusal: impl Fn(Self) -> Option<&'static str>,
    ) -> Result<()> {
        let demands = Self::all_of(problem);
        let keeps_rows = demands.contains(&Self::KeptRows);
        let preset = || message!("name a preset such as `dwp` with {}", dkp_core::wording::option("model"));
        for &demand in &demands {
            let (action, remedy) = demand.words();
            if let Some(reason) = refusal(demand) {
                let other = if demand == Self::KeptRows { message!(", or {}", preset()) } else { "".into() };
                return Err(Error::setting(message!(
                    "the {name} engine cannot {action}, since {reason}; {remedy}{other}"
                )));
            }
            if let Some((_, reason)) = NOT_WITH_KEPT_ROWS.iter().find(|&&(other, _)| keeps_rows && other == demand) {
                return Err(Error::setting(message!(
                    "a read-out that conditions on rows, as the default's does, cannot {action}, since {reason}; {}",
                    preset()
                )));
            }
        }
        Ok(())
    }
}
