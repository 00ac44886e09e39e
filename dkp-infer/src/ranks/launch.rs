//! What the launcher says of the processes that it started, to check against what MPI says.
//!
//! An MPI library that cannot talk to the launcher does not fail. It tells each process that it is the only one.

use dkp_core::{Error, Result};

/// The variables in which launchers give the number of processes, from the innermost launcher. So `mpirun -n 1` has the
/// last word inside a larger step of Slurm's. Slurm's counts for a whole job are left out, since a batch script has them too.
const COUNTS: [&str; 6] = [
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "PALS_LOCAL_SIZE",
    "JSM_NAMESPACE_SIZE",
    "SLURM_STEP_NUM_TASKS",
];
/// Those in which the remaining launchers give only this process's number, from zero.
const NUMBERS: [&str; 5] = ["PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE"];

/// Refuses a process that MPI counts as alone, though its launcher started others. `variable` reads the environment.
pub(super) fn check_company(count: usize, variable: impl Fn(&str) -> Option<String>) -> Result<()> {
    let value = |name: &'static str| Some((name, variable(name)?.trim().parse::<usize>().ok()?));
    let sign_of_others = match COUNTS.into_iter().find_map(value) {
        Some((name, started)) if started > 1 => Some((name, started)),
        _ => NUMBERS.into_iter().filter_map(value).find(|&(_, number)| number > 0),
    };
    match sign_of_others.filter(|_| count == 1) {
        Some((name, value)) => Err(Error::Setting(format!(
            "several processes were started ({name} is {value}), but MPI finds this one alone, so each would train by \
             itself; use the mpirun of the MPI that dkp was built with, or have srun use its PMI, such as pmi2 or pmix"
        ))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(count: usize, environment: &[(&str, &str)]) -> Result<()> {
        check_company(count, |wanted| Some(environment.iter().find(|(name, _)| *name == wanted)?.1.to_owned()))
    }

    #[test]
    fn a_process_that_is_alone_among_several_is_refused() {
        for launcher in
            [("OMPI_COMM_WORLD_SIZE", "4"), ("PMI_SIZE", "2"), ("SLURM_STEP_NUM_TASKS", "8"), ("PMIX_RANK", "1")]
        {
            let message = check(1, &[launcher]).unwrap_err().to_string();
            assert!(message.contains(&format!("{} is {}", launcher.0, launcher.1)) && message.contains("alone"));
            assert!(check(4, &[launcher]).is_ok());
        }
    }

    #[test]
    fn a_process_that_was_started_alone_may_train() {
        assert!(check(1, &[]).is_ok());
        assert!(check(1, &[("SLURM_NTASKS", "8"), ("SLURM_PROCID", "0")]).is_ok());
        assert!(check(1, &[("PMI_SIZE", "1"), ("PMI_RANK", "0"), ("SLURM_STEP_NUM_TASKS", "8")]).is_ok());
    }
}
