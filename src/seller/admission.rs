//! What the seller takes on. Each "no" here comes before any signature work, and is counted and not recorded.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Code, Refusal, Seller, Trail};
use crate::config::Limits;
use crate::ledger::EntryType;
use crate::store;

const MAX_CALLS_IN_FLIGHT: usize = 512;
/// All unusually large requests and replies share this much memory. Ordinary ones need none of it.
const SHARED_BYTES: u32 = 16 << 20;

pub(super) struct Admission {
    /// Monitoring has an allowance of its own, so that a busy proxy does not look like a failed seller.
    by_client: Option<DefaultKeyedRateLimiter<(IpAddr, bool)>>,
    anonymous: Option<DefaultDirectRateLimiter>,
    memory: Arc<Semaphore>,
    /// Those rate limited, and those refused as overload, that the ledger does not have yet.
    unrecorded: [AtomicU64; 2],
}

impl Admission {
    pub fn new(limits: &Limits) -> Self {
        let per_second = NonZeroU32::new(limits.requests_per_second);
        Self {
            by_client: per_second.map(|rate| RateLimiter::keyed(Quota::per_second(rate))),
            anonymous: per_second
                .and(NonZeroU32::new(limits.anonymous_per_minute))
                .map(|rate| RateLimiter::direct(Quota::per_minute(rate))),
            memory: Arc::new(Semaphore::new(SHARED_BYTES as usize)),
            unrecorded: Default::default(),
        }
    }

    pub fn forget_idle_clients(&self) {
        self.by_client.iter().for_each(|limiter| limiter.retain_recent());
    }
}

/// One request's part of the shared memory. It is given back when the last clone is dropped.
#[derive(Clone, Default)]
pub(crate) struct Room(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

/// One IPv6 subscriber has a whole /64.
fn subscriber(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Seller {
    pub fn admit(&self, client: IpAddr, is_monitoring: bool) -> Result<(), Refusal> {
        let limiter = self.admission.by_client.as_ref();
        if limiter.is_some_and(|limiter| limiter.check_key(&(subscriber(client), is_monitoring)).is_err()) {
            let limit = self.config.limits.requests_per_second;
            return Err(
                Code::RateLimited.because(format!("The limit for one client is {limit} requests a second."))
            );
        }
        if is_monitoring { Ok(()) } else { self.check_capacity() }
    }

    pub(super) fn check_capacity(&self) -> Result<(), Refusal> {
        if self.tasks.len() > MAX_CALLS_IN_FLIGHT {
            return Err(Code::Overloaded
                .because(format!("The seller is at its limit of {MAX_CALLS_IN_FLIGHT} calls in flight.")));
        }
        Ok(())
    }

    /// Takes a call that has proved no identity from the allowance that all such calls share.
    pub(super) fn admit_anonymous(&self, trail: &mut Trail) -> Result<(), Refusal> {
        let is_due = !trail.has_actor() && !std::mem::replace(&mut trail.is_admitted, true);
        self.spend_anonymous(is_due.into())
    }

    /// A large cart is stored and priced at length, so it counts as one more call for each 16 lines.
    pub(super) fn admit_cart(&self, trail: &Trail, lines: usize) -> Result<(), Refusal> {
        self.spend_anonymous(if trail.has_actor() { 0 } else { lines as u32 / 16 })
    }

    fn spend_anonymous(&self, calls: u32) -> Result<(), Refusal> {
        let limit = self.config.limits.anonymous_per_minute;
        let due =
            self.admission.anonymous.as_ref().zip(NonZeroU32::new(calls.min(limit.saturating_sub(1).max(1))));
        if due.is_some_and(|(limiter, calls)| !matches!(limiter.check_n(calls), Ok(Ok(())))) {
            return Err(Code::RateLimited
                .because(format!("Calls that prove no identity share a limit of {limit} a minute.")));
        }
        Ok(())
    }

    /// Grows `room` to `bytes`. Even the largest request fits when it is alone.
    pub fn make_room(&self, room: &Room, bytes: usize) -> Result<(), Refusal> {
        if bytes == 0 {
            return Ok(());
        }
        let mut held = room.0.lock().unwrap_or_else(PoisonError::into_inner);
        let more = bytes
            .min(SHARED_BYTES as usize * 3 / 4)
            .saturating_sub(held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits));
        let taken = self.admission.memory.clone().try_acquire_many_owned(more as u32);
        let mut taken = taken.map_err(|_| {
            Code::Overloaded.because("The seller has no memory to spare for a message this large.")
        })?;
        held.take().into_iter().for_each(|earlier| taken.merge(earlier));
        *held = Some(taken);
        Ok(())
    }

    /// Counts a refusal if it is one that sheds load, and says whether it is.
    pub fn count_if_shed(&self, code: Code) -> bool {
        let [limited, overloaded] = &self.admission.unrecorded;
        match code {
            Code::RateLimited => limited.fetch_add(1, Relaxed),
            Code::Overloaded => overloaded.fetch_add(1, Relaxed),
            _ => return false,
        };
        self.metrics.shed(code);
        true
    }

    /// Writes one entry for all that was shed since the last.
    pub async fn record_shed(&self) -> store::Result<()> {
        let counts = self.admission.unrecorded.each_ref().map(|count| count.swap(0, Relaxed));
        let [limited, overloaded] = counts;
        if limited + overloaded == 0 {
            return Ok(());
        }
        tracing::warn!(rate_limited = limited, overloaded, "requests were shed");
        let (trail, instance) = (Trail::internal("shed", "upkeep"), self.instance());
        let facts = trail
            .facts(json!({"count": limited + overloaded, "rate_limited": limited, "overloaded": overloaded}));
        let written = self
            .store
            .write(move |tx| tx.append(&instance, EntryType::RequestsShed, &trail.correlation_id, facts));
        written.await.map(drop).inspect_err(|_| {
            for (unrecorded, count) in self.admission.unrecorded.iter().zip(counts) {
                unrecorded.fetch_add(count, Relaxed);
            }
        })
    }
}
