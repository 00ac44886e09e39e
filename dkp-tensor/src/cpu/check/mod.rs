//! Checked mode, in which every access that a kernel makes is tested before it happens.
//!
//! The schedule for any number of threads is run on one, a tile at a time. A run fails if a tile
//!
//! - touches memory outside the values that its step names, or writes to one that it should only read;
//! - reads an entry that has not been written as part of that very value, padding aside; or
//! - touches an entry that another tile touches, where one of them writes and the schedule does not order them.
//!
//! Padding is set to NaN after each step, so a kernel that lets it into a result is seen too. Without the `checked`
//! feature, the functions that kernels report to are empty.

#[cfg(feature = "checked")]
mod ancestors;
#[cfg(feature = "checked")]
mod checker;
#[cfg(feature = "checked")]
mod shadow;

#[cfg(feature = "checked")]
pub(super) use checker::Checker;

/// Reports that `count` entries from `first` are about to be read.
#[inline(always)]
pub(super) fn reading<T>(first: *const T, count: usize) {
    report(first, count, false);
}

/// Reports that `count` entries from `first` are about to be written.
#[inline(always)]
pub(super) fn writing<T>(first: *const T, count: usize) {
    report(first, count, true);
}

/// A report from a kernel that is compiled for checked mode. It is a call, which keeps those kernels small.
#[inline(never)]
pub(super) fn always_report<T>(first: *const T, count: usize, is_write: bool) {
    report(first, count, is_write);
}

#[cfg(feature = "checked")]
#[inline(always)]
fn report<T>(first: *const T, count: usize, is_write: bool) {
    if checker::IS_CHECKING.get() {
        checker::check_access(first.addr()..first.addr().wrapping_add(count * size_of::<T>()), is_write);
    }
}

#[cfg(not(feature = "checked"))]
#[inline(always)]
fn report<T>(_first: *const T, _count: usize, _is_write: bool) {}
