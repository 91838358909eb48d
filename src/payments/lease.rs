//! Leases on payment attempts: which instance may call the payment processor about an attempt, and for how long.

use std::net::SocketAddr;

use jiff::{SignedDuration, Timestamp};

use crate::keys::Instance;
use crate::model::Lease;
use crate::model::id::AttemptId;
use crate::util::clock;

/// The settings for this instance's leases, the time-limited locks that let one instance at a time work on a payment
/// attempt. They decide the holder's name and the lease's length.
pub(crate) struct LeaseTerms {
    /// This instance's address. It goes in the lease holder's name, to tell apart two instances that share a signing
    /// key.
    pub address: SocketAddr,
    pub rail_timeout_seconds: u8,
}

/// The name under which this instance takes leases (time-limited locks) on payment attempts, and how long they last.
pub(super) struct Leaseholder {
    /// The name that identifies this server instance in its locks on payment attempts. It stays the same across
    /// restarts.
    pub name: String,
    length: SignedDuration,
}

impl LeaseTerms {
    /// Returns the name and duration for this instance's leases (time-limited locks) on payment attempts. A lease lasts
    /// long enough for three calls to the payment processor.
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

/// Returns the backoff before the recovery job next retries a payment attempt, as a lease (a time-limited lock). The
/// lease has no holder, so a buyer's retry can still resume the attempt at once.
///
/// The delay grows with `resumes` to about ten minutes, and to about forty once the attempt has been stuck for days,
/// because each retry uses some of the payment processor's read allowance.
pub(super) fn rest(now: Timestamp, attempt: &AttemptId, resumes: u64) -> Lease {
    let doublings = if resumes > 600 { 9 } else { (resumes.saturating_sub(1) / 2).min(7) };
    let pause = SignedDuration::from_secs(5 << doublings);
    Lease { holder: None, until: clock::after_about(now, pause, attempt.as_str(), resumes) }
}
