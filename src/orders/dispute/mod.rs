//! Gathering one purchase's evidence for a dispute. `counterfoil_verify::dispute` has the file's format and its review.

mod export;
mod staging;

pub(crate) use export::DisputePage;
pub(super) use staging::stage;
