//! Several processes that train one model.

#[cfg(any(feature = "mpi", test))]
mod launch;
mod local;
pub(crate) mod meeting;
#[cfg(feature = "mpi")]
mod mpi;

use dkp_core::Result;

impl meeting::Ranks {
    /// Joins the processes that `mpirun` or `srun` started together. MPI ends when the last copy of the result is dropped.
    ///
    /// It is an error without the `mpi` feature, and if MPI finds this process alone although its launcher started several.
    pub fn mpi() -> Result<Self> {
        #[cfg(feature = "mpi")]
        return mpi::join();
        #[cfg(not(feature = "mpi"))]
        Err(dkp_core::Error::Setting("this build of dkp has no MPI; build it with the `mpi` feature".into()))
    }
}
