//! Shows where a step's time and memory go.

use crate::output::note;
use dkp_models::front_end::SortByNumber;
use dkp_models::{OpProfile, prelude::Trainer};
use std::collections::BTreeMap;

const PROFILE_LINES: usize = 30;

/// Lists the costliest kinds of op, and then each part of the model.
pub fn show_profile(trainer: &Trainer<'_>) {
    let ops = trainer.profile();
    note(format_args!(
        "The fit takes {:.1} MB. Times are for one step, summed over threads.",
        trainer.bytes() as f64 / 1e6
    ));
    let parallelism = trainer.parallelism();
    // A GPU does not measure its critical path.
    if parallelism.work > 0.0 {
        note(format_args!(
            "A step is {:.3} ms of work, with a critical path of {:.3} ms: more threads can make it at most {:.1} times as fast as one.",
            parallelism.work * 1e3,
            parallelism.critical_path * 1e3,
            parallelism.work / parallelism.critical_path.max(1e-12)
        ));
    }
    show_groups("op", &ops, |op| format!("{} {}", if op.backward { "backward" } else { "forward " }, op.op));
    show_groups("part", &ops, |op| if op.place.is_empty() { "objective".into() } else { op.place.clone() });
}

fn show_groups(title: &str, ops: &[OpProfile], name: impl Fn(&OpProfile) -> String) {
    let mut groups: BTreeMap<String, Vec<&OpProfile>> = BTreeMap::new();
    ops.iter().for_each(|op| groups.entry(name(op)).or_default().push(op));
    let seconds = |group: &[&OpProfile]| group.iter().map(|op| op.seconds).sum::<f64>();
    let total = ops.iter().map(|op| op.seconds).sum::<f64>().max(1e-12);
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_number(|group| -seconds(&group.1));
    note(format_args!("{:>9} {:>6} {:>6} {:>8} {:>10}  {title}", "ms", "share", "calls", "GFLOP/s", "MB written"));
    for (name, group) in groups.iter().take(PROFILE_LINES) {
        let (time, calls) = (seconds(group), group.iter().map(|op| op.calls).sum::<usize>());
        let rate = group.iter().map(|op| op.flops).sum::<f64>() / time.max(1e-12) / 1e9;
        let written = group.iter().map(|op| op.bytes * op.calls).sum::<usize>() as f64 / 1e6;
        note(format_args!(
            "{:>9.3} {:>5.1}% {calls:>6} {rate:>8.1} {written:>10.2}  {name}",
            time * 1e3,
            100.0 * time / total
        ));
    }
    note(format_args!("{:>9.3} in all", total * 1e3));
}
