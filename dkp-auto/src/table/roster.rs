//! The members that are worth trying on a table.

use super::design::Design;
use super::members::{Line, Machine, Member, Narrow, Process, Trees};
use crate::boosting::is_plain;
use crate::tuning::{forest, machine, narrow};
use dkp_core::BatchSource;

/// The members to try after the Gaussian process of depth 1.
pub(super) struct Roster {
    /// Those that every fit tries.
    pub usual: Vec<Box<dyn Member>>,
    /// Those that a fit tries while it has time to spare, from the most promising.
    pub further: Vec<Box<dyn Member>>,
}

impl Roster {
    /// That for `design`, whose depth is that of the deep members. If the user has fixed it, no member has another but those of depth 1
    /// that are no processes.
    pub fn new(design: &Design, is_depth_fixed: bool, data: &dyn BatchSource) -> Self {
        let [mut usual, mut further]: [Vec<Box<dyn Member>>; 2] = Default::default();
        let (depth, likelihood) = (design.depth, &design.likelihood);
        // Neither trees nor a machine would give a known group its effect, which held-out groups would not show.
        let takes_any = is_plain(data) && design.group.is_none();
        // A machine has no doubt of its own, which only a class can do without: its probability is all there is to it.
        let is_class = takes_any && likelihood.is_logit && likelihood.component.ordered_levels().is_none();
        // Trees carry no trend on, which the held-out rows of a series would not show.
        let suits_trees = takes_any && likelihood.has_local_scale && design.ordered_columns.is_empty();

        // Each of several targets has members of its own.
        if data.targets().ncols() > 1 {
            usual.extend(
                (is_depth_fixed && depth > 1).then(|| Box::new(Process { depth, width: None }) as Box<dyn Member>),
            );
            return Self { usual, further };
        }
        if depth > 1 {
            let is_asked_for = is_depth_fixed || design.slots.shape_hidden_layers();
            if is_class && !is_asked_for { &mut further } else { &mut usual }
                .push(Box::new(Process { depth, width: None }));
        }
        let columns = data.schema().columns().len();
        if design.rows < narrow::ROWS_A_COLUMN * columns {
            usual.push(Box::new(Line));
            if columns >= narrow::FEWEST_COLUMNS {
                usual.push(Box::new(Narrow));
            }
        }
        let usual_machine = Machine { depth, length: 1, dropout: machine::COLUMN_DROPOUT };
        if is_class || suits_trees && design.rows >= forest::FEWEST_ROWS_OF_NUMBERS {
            usual.push(Box::new(Trees { levels: forest::LEVELS }));
            further.insert(0, Box::new(Trees { levels: forest::LEVELS + 2 }));
            further.push(Box::new(Trees { levels: forest::LEVELS - 2 }));
        }
        if is_class && depth > 1 {
            usual.push(Box::new(usual_machine));
            further.insert(0, Box::new(Machine { length: 2, dropout: 0.03, ..usual_machine }));
            further.push(Box::new(Machine { length: 3, dropout: 0.2, ..usual_machine }));
        }
        if depth > 1 && design.slots.width.is_none() && design.slots.hidden.is_none() {
            further.extend([16, 2].map(|width| Box::new(Process { depth, width: Some(width) }) as Box<dyn Member>));
        }
        if !is_depth_fixed {
            further.push(if is_class {
                Box::new(Machine { depth: depth + 1, length: 2, ..usual_machine })
            } else {
                Box::new(Process { depth: depth + 1, width: None })
            });
        }
        Self { usual, further }
    }
}
