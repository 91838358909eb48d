//! The seller that `test-agent` shows an agent: a proxy that lies, fails or stalls on purpose, in front of an honest
//! sandbox seller. Only `test-agent` starts it, and no setting of `serve` can.

mod forgery;
mod front;
mod payments;
mod record;
mod trap;
mod wire;

pub(crate) use front::{Front, Setup};
pub(crate) use record::{Answer, Call, Record, Step};
pub(crate) use trap::{Lie, Trap};
