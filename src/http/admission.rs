//! What the seller takes on. Each "no" here comes before any signature work, and is counted and not recorded.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::Limits;
use crate::model::id::AttemptId;
use crate::model::{Code, Refusal};

/// All unusually large requests and replies share this much memory. Ordinary ones need none of it.
const SHARED_BYTES: u32 = 16 << 20;

const PAGES_A_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(19);

/// A visit to a page's return address may ask the rail this often, after a few that come at once.
const PAGE_READ_PAUSE: Duration = Duration::from_secs(2);
const PAGE_READS_AT_ONCE: NonZeroU32 = NonZeroU32::MIN.saturating_add(3);

/// An anonymous call that stores more counts as one more call for each so many bytes.
const STORED_BYTES_A_CALL: usize = 2048;

pub(crate) struct Admission {
    requests_per_second: u32,
    anonymous_per_minute: u32,
    /// Monitoring has an allowance of its own, so that a busy proxy does not look like a failed seller.
    by_client: Option<DefaultKeyedRateLimiter<(IpAddr, bool)>>,
    anonymous: Option<DefaultDirectRateLimiter>,
    anonymous_by_client: Option<DefaultKeyedRateLimiter<IpAddr>>,
    payment_pages: Option<DefaultKeyedRateLimiter<IpAddr>>,
    page_reads: Option<DefaultKeyedRateLimiter<AttemptId>>,
    memory: Arc<Semaphore>,
    /// Those rate limited, and those refused as overload, that the ledger does not have yet.
    unrecorded: [AtomicU64; 2],
}

impl Admission {
    pub fn new(limits: &Limits) -> Self {
        let per_second = NonZeroU32::new(limits.requests_per_second);
        Self {
            requests_per_second: limits.requests_per_second,
            anonymous_per_minute: limits.anonymous_per_minute,
            by_client: per_second.map(|rate| RateLimiter::keyed(Quota::per_second(rate))),
            anonymous: per_second
                .and(NonZeroU32::new(limits.anonymous_per_minute))
                .map(|rate| RateLimiter::direct(Quota::per_minute(rate))),
            anonymous_by_client: per_second
                .and(NonZeroU32::new(share_of(limits.anonymous_per_minute)))
                .map(|rate| RateLimiter::keyed(Quota::per_minute(rate))),
            payment_pages: per_second.map(|_| RateLimiter::keyed(Quota::per_minute(PAGES_A_MINUTE))),
            page_reads: Quota::with_period(PAGE_READ_PAUSE)
                .map(|quota| RateLimiter::keyed(quota.allow_burst(PAGE_READS_AT_ONCE))),
            memory: Arc::new(Semaphore::new(SHARED_BYTES as usize)),
            unrecorded: Default::default(),
        }
    }

    pub fn forget_idle_clients(&self) {
        self.by_client.iter().for_each(|limiter| limiter.retain_recent());
        self.anonymous_by_client.iter().for_each(|limiter| limiter.retain_recent());
        self.page_reads.iter().for_each(|limiter| limiter.retain_recent());
        self.payment_pages.iter().for_each(|limiter| limiter.retain_recent());
    }

    pub(crate) fn admit_client(&self, client: IpAddr, is_monitoring: bool) -> Result<(), Refusal> {
        if self
            .by_client
            .as_ref()
            .is_some_and(|limiter| limiter.check_key(&(subscriber(client), is_monitoring)).is_err())
        {
            let limit = self.requests_per_second;
            return Err(
                Code::RateLimited.because(format!("The limit for one client is {limit} requests a second."))
            );
        }
        Ok(())
    }

    /// Each page costs calls to the rail, whose own limit all buyers share.
    pub(crate) fn admit_payment_page(&self, client: IpAddr) -> Result<(), Refusal> {
        if self.payment_pages.as_ref().is_some_and(|limiter| limiter.check_key(&subscriber(client)).is_err())
        {
            return Err(Code::RateLimited
                .because(format!("One client may open {PAGES_A_MINUTE} payment pages a minute.")));
        }
        Ok(())
    }

    /// Whether a visitor may have the rail asked about this page now.
    pub(crate) fn may_read_page(&self, hosted_payment: &AttemptId) -> bool {
        self.page_reads.as_ref().is_none_or(|limiter| limiter.check_key(hosted_payment).is_ok())
    }

    /// Counts what a call that has proved no identity is about to store against the anonymous allowance.
    pub(crate) fn spend_anonymous_bytes(&self, client: IpAddr, bytes: usize) -> Result<(), Refusal> {
        // A part of the client's share at most, so that the largest checkout can be made under a small one.
        let calls = u32::try_from(bytes / STORED_BYTES_A_CALL).unwrap_or(u32::MAX);
        self.spend_anonymous(client, calls.min(share_of(self.anonymous_per_minute) / 3))
    }

    /// Takes from the allowance that all calls share which have proved no identity, and from this client's share of it.
    pub(crate) fn spend_anonymous(&self, client: IpAddr, calls: u32) -> Result<(), Refusal> {
        let limit = self.anonymous_per_minute;
        let share = share_of(self.anonymous_per_minute);
        let Some(calls) = NonZeroU32::new(calls.min(share.saturating_sub(1).max(1))) else { return Ok(()) };
        let is_over_share = |limiter: &DefaultKeyedRateLimiter<IpAddr>| {
            !matches!(limiter.check_key_n(&subscriber(client), calls), Ok(Ok(())))
        };
        if self.anonymous_by_client.as_ref().is_some_and(is_over_share) {
            return Err(Code::RateLimited
                .because(format!("One client may make {share} calls a minute that prove no identity.")));
        }
        if self.anonymous.as_ref().is_some_and(|limiter| !matches!(limiter.check_n(calls), Ok(Ok(())))) {
            return Err(Code::RateLimited
                .because(format!("Calls that prove no identity share a limit of {limit} a minute.")));
        }
        Ok(())
    }

    /// Grows `permit` to `bytes`. Even the largest request fits when it is alone.
    pub(crate) fn reserve_memory(&self, permit: &MemoryPermit, bytes: usize) -> Result<(), Refusal> {
        if bytes == 0 {
            return Ok(());
        }
        let mut held = permit.0.lock();
        let more = bytes
            .min(SHARED_BYTES as usize * 3 / 4)
            .saturating_sub(held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits));
        let taken = self.memory.clone().try_acquire_many_owned(more as u32);
        let mut taken = taken.map_err(|_| {
            Code::Overloaded.because("The seller has no memory to spare for a message this large.")
        })?;
        held.take().into_iter().for_each(|earlier| taken.merge(earlier));
        *held = Some(taken);
        Ok(())
    }

    /// Counts a refusal if it is one that sheds load, and says whether it is.
    pub(crate) fn count_if_shed(&self, code: Code) -> bool {
        let counts = match code {
            Code::RateLimited => [1, 0],
            Code::Overloaded => [0, 1],
            _ => return false,
        };
        self.count_shed(counts);
        true
    }

    pub fn count_shed(&self, counts: [u64; 2]) {
        for (unrecorded, count) in self.unrecorded.iter().zip(counts) {
            unrecorded.fetch_add(count, Relaxed);
        }
    }

    /// How many were rate limited, and how many refused as overload, since this was last asked.
    pub fn take_shed(&self) -> [u64; 2] {
        self.unrecorded.each_ref().map(|count| count.swap(0, Relaxed))
    }
}

/// One request's part of the shared memory. It is given back when the last clone is dropped.
#[derive(Clone, Default)]
pub(crate) struct MemoryPermit(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

/// One client's part of the anonymous allowance: a quarter, but at least a call a second.
fn share_of(per_minute: u32) -> u32 {
    (per_minute / 4).max(per_minute.min(60))
}

/// One IPv6 subscriber has a whole /64.
fn subscriber(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
