//! Which instance talks to the rail about an attempt, and for how long.

use std::net::SocketAddr;

use jiff::{SignedDuration, Timestamp};

use crate::keys::Instance;
use crate::model::Lease;
use crate::model::id::AttemptId;
use crate::util::clock;

pub(crate) struct LeaseTerms {
    /// It tells apart two instances that were given one key.
    pub address: SocketAddr,
    pub rail_timeout_seconds: u8,
}

/// A lease that is still to begin.
pub(super) struct Leaseholder {
    /// It outlasts a restart.
    pub name: String,
    length: SignedDuration,
}

impl LeaseTerms {
    /// Long enough for the sendings and the look-up of one turn.
    pub(super) fn holder(&self, instance: &Instance) -> Leaseholder {
        let length = SignedDuration::from_secs(3 * i64::from(self.rail_timeout_seconds) + 5);
        Leaseholder { name: format!("{} {}", instance.key.kid(), self.address), length }
    }
}

impl Leaseholder {
    pub fn lease(&self, now: Timestamp) -> Lease {
        Lease { holder: Some(self.name.clone()), until: clock::after(now, self.length) }
    }
}

/// Held by nobody, so a repeat resumes it at once. The job waits for longer each time, up to about ten minutes, and
/// about forty once the attempt has been stuck for days, since each turn is a read from the rail's allowance.
pub(super) fn rest(now: Timestamp, attempt: &AttemptId, resumes: u64) -> Lease {
    let doublings = if resumes > 600 { 9 } else { (resumes.saturating_sub(1) / 2).min(7) };
    let pause = SignedDuration::from_secs(5 << doublings);
    Lease { holder: None, until: clock::after_about(now, pause, attempt.as_str(), resumes) }
}
