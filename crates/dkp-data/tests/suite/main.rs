//! The crate's tests, as one program, so that it is linked once.

mod atomic;
mod columns;
mod damage;
mod edges;
mod image_files;
mod row_terms;
mod tables;
