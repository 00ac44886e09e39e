//! Counts each penalty once, however often the framework records the component that charges it.

use crate::{Context, Shape, Var};

/// Which calls of [`Context::penalise`] count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Counting {
    /// All do, as for a layer, which is recorded once.
    #[default]
    Every,
    /// A term that its path has been charged already does not, as for a likelihood, whose methods call each other.
    Distinct,
    /// None does, since this component has been recorded before.
    Nothing,
}

impl Context {
    /// Subtracts a KL divergence, or a one-draw estimate of it, from the objective, under this component's path.
    ///
    /// A kernel is recorded once for each block and a likelihood once for each value of f, but their terms count once.
    pub fn penalise(&self, divergence: Var) {
        self.require(divergence.shape() == Shape::SCALAR, format_args!("a penalty is 1×1, not {}", divergence.shape()));
        let is_same = |(path, term): &(String, Var)| *term == divergence && *path == *self.path.borrow();
        let counts = match self.counting.get() {
            Counting::Every => true,
            Counting::Distinct => !self.trace.borrow().penalties.iter().any(is_same),
            Counting::Nothing => false,
        };
        if counts {
            self.charge(divergence);
        }
    }

    /// Records a component again, on other arguments, without counting its penalties again.
    pub fn without_penalties<T>(&self, record: impl FnOnce(&Self) -> T) -> T {
        self.counting(Counting::Nothing, record)
    }

    /// Records a component for each of `arguments`, and counts its penalties for the first alone.
    pub(crate) fn map_repeats<A, T>(&self, arguments: impl IntoIterator<Item = A>, record: impl Fn(A) -> T) -> Vec<T> {
        let mut arguments = arguments.into_iter();
        let mut results = Vec::from_iter(arguments.next().map(&record));
        self.without_penalties(|_| results.extend(arguments.map(&record)));
        results
    }

    /// Records a component that may come by one term several times.
    pub(crate) fn with_distinct_penalties<T>(&self, record: impl FnOnce(&Self) -> T) -> T {
        let is_repeat = self.counting.get() == Counting::Nothing;
        self.counting(if is_repeat { Counting::Nothing } else { Counting::Distinct }, record)
    }

    pub(crate) fn counting<T>(&self, counting: Counting, record: impl FnOnce(&Self) -> T) -> T {
        let outer = self.counting.replace(counting);
        let result = record(self);
        self.counting.set(outer);
        result
    }

    /// The sum of all terms so far.
    pub(crate) fn total_penalty(&self) -> Var {
        self.trace.borrow().penalties.iter().map(|&(_, term)| term).sum()
    }

    /// Adds a term under the current path, whatever is being counted.
    pub(crate) fn charge(&self, term: Var) {
        self.trace.borrow_mut().penalties.push((self.path.borrow().clone(), term));
    }
}
