//! The crate's tests, as one program, so that it is linked once.

mod atomic;
mod columns;
mod damage;
mod edges;
mod footers;
mod image_files;
mod in_memory;
mod row_terms;
mod spellings;
mod tables;
