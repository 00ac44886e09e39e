//! Every built-in kernel passes the conformance kit.

use dkp_models::conformance::check_kernel;
use dkp_test_support::built_in_kernels;

#[test]
fn built_in_kernels_conform() {
    built_in_kernels().iter().for_each(|kernel| assert_eq!(check_kernel(&**kernel), Ok(()), "{kernel:?}"));
}
