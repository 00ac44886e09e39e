//! Matrix products by cuBLAS.

use super::card::missing;
use super::failure;
use crate::{Error, Precision, Result};
use cudarc::cublas::sys::{
    self, cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cublasStatus_t, cudaDataType,
};
use cudarc::driver::sys::CUstream;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::without_provenance_mut;

/// Column-major matrices on the GPU. The strides are in entries.
#[derive(Clone, Copy)]
pub(in crate::cuda) struct Matrices {
    pub start: u64,
    pub column_stride: usize,
    pub matrix_stride: usize,
    pub is_transposed: bool,
}

pub(in crate::cuda) struct Multiplication {
    /// The rows, the columns and the inner length of a product, and the number of products. Each fits in 31 bits.
    pub sizes: [usize; 4],
    /// The left operand, the right one and the result.
    pub operands: [Matrices; 3],
    pub precision: Precision,
    /// Memory that nothing else uses meanwhile. With that, cuBLAS gives the same bits however streams overlap.
    pub workspace: Range<u64>,
}

/// A handle that lives as long as the process.
pub(super) struct Blas(sys::cublasHandle_t);

// SAFETY: a handle may be used from any thread, and the GPU's lock lets only one do so at a time.
unsafe impl Send for Blas {}

impl Blas {
    pub fn new() -> Result<Self> {
        // SAFETY: this runs the library's own initialisers, which is what using it means.
        if !unsafe { sys::is_culib_present() } {
            return Err(missing("cuBLAS", "libcublas"));
        }
        let (mut handle, mut version) = (std::ptr::null_mut(), 0);
        // SAFETY: the library is loaded, every version has these two calls, and each writes one value.
        let statuses = unsafe { [sys::cublasCreate_v2(&mut handle), sys::cublasGetVersion_v2(handle, &mut version)] };
        let fault = match statuses[0] {
            cublasStatus_t::CUBLAS_STATUS_SUCCESS if version >= 120_000 => return Ok(Self(handle)),
            cublasStatus_t::CUBLAS_STATUS_SUCCESS => "is older than CUDA 12".into(),
            status => format!("does not start ({status:?})"),
        };
        Err(Error::Device(format!("cuBLAS {fault}; install the version that goes with the driver")))
    }

    pub fn multiply(&self, stream: CUstream, multiplication: &Multiplication) -> Result<()> {
        let Multiplication { sizes, operands: [left, right, result], precision, ref workspace } = *multiplication;
        let [rows, cols, inner, count] = sizes.map(|size| size as i32);
        let (entries, arithmetic) = match precision {
            Precision::F64 => (cudaDataType::CUDA_R_64F, cublasComputeType_t::CUBLAS_COMPUTE_64F),
            Precision::F32 | Precision::Mixed => (cudaDataType::CUDA_R_32F, cublasComputeType_t::CUBLAS_COMPUTE_32F),
            Precision::Tf32 => (cudaDataType::CUDA_R_32F, cublasComputeType_t::CUBLAS_COMPUTE_32F_FAST_TF32),
        };
        let [one, zero]: [*const c_void; 2] = match precision.is_double() {
            true => [&1_f64, &0_f64].map(|number: &'static f64| std::ptr::from_ref(number).cast()),
            false => [&1_f32, &0_f32].map(|number: &'static f32| std::ptr::from_ref(number).cast()),
        };
        let address = |address: u64| without_provenance_mut::<c_void>(address as usize);
        let operation = |matrices: Matrices| match matrices.is_transposed {
            true => cublasOperation_t::CUBLAS_OP_T,
            false => cublasOperation_t::CUBLAS_OP_N,
        };

        // SAFETY: the handle and the stream are alive, and all that is read on the host is the two constants.
        #[rustfmt::skip]
        unsafe {
            // Setting the stream resets the workspace, so it comes first.
            check(sys::cublasSetStream_v2(self.0, stream.cast()))?;
            check(sys::cublasSetWorkspace_v2(self.0, address(workspace.start), (workspace.end - workspace.start) as usize))?;
            check(sys::cublasGemmStridedBatchedEx(
                self.0, operation(left), operation(right), rows, cols, inner,
                one,
                address(left.start), entries, left.column_stride as i32, left.matrix_stride as i64,
                address(right.start), entries, right.column_stride as i32, right.matrix_stride as i64,
                zero,
                address(result.start), entries, result.column_stride as i32, result.matrix_stride as i64,
                count, arithmetic, cublasGemmAlgo_t::CUBLAS_GEMM_DFALT,
            ))?;
        };
        Ok(())
    }
}

fn check(status: cublasStatus_t) -> Result<()> {
    match status {
        cublasStatus_t::CUBLAS_STATUS_SUCCESS => Ok(()),
        _ => Err(failure(status, "multiply matrices")),
    }
}
