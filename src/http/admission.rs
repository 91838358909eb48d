//! Rate limits and memory limits for incoming requests. A request over a limit is refused before any signature work,
//! and is only counted, with no ledger entry of its own.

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

/// The bytes of memory that all unusually large requests and replies may use together. Those of ordinary size are not
/// counted.
const SHARED_BYTES: u32 = 16 << 20;

const PAGES_A_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(19);

/// The minimum time between queries to the payment processor that are caused by a payer reloading the page they return
/// to after paying. A short initial burst is allowed.
const PAGE_READ_PAUSE: Duration = Duration::from_secs(2);
const PAGE_READS_AT_ONCE: NonZeroU32 = NonZeroU32::MIN.saturating_add(3);

/// The number of stored bytes that count as one extra call against the rate limit for anonymous calls.
const STORED_BYTES_A_CALL: usize = 2048;

/// The rate limiters and the memory budget that decide whether a request is accepted.
pub(crate) struct Admission {
    requests_per_second: u32,
    anonymous_per_minute: u32,
    /// The request rate limiter, keyed by `(client address, is a monitoring request)`. Monitoring has its own
    /// allowance, so that health checks still pass when a busy proxy has used up its limit.
    by_client: Option<DefaultKeyedRateLimiter<(IpAddr, bool)>>,
    anonymous: Option<DefaultDirectRateLimiter>,
    anonymous_by_client: Option<DefaultKeyedRateLimiter<IpAddr>>,
    payment_pages: Option<DefaultKeyedRateLimiter<IpAddr>>,
    page_reads: Option<DefaultKeyedRateLimiter<AttemptId>>,
    /// The payment pages that a visitor has just found unpaid, so that a reload need not ask again.
    pub unpaid_pages: moka::sync::Cache<AttemptId, ()>,
    memory: Arc<Semaphore>,
    /// The numbers of requests refused as `[rate limited, overloaded]` that are not yet recorded in the ledger.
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
            unpaid_pages: moka::sync::Cache::builder()
                .max_capacity(10_000)
                .time_to_live(PAGE_READ_PAUSE)
                .build(),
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

    /// Applies the per-client rate limit on opening hosted payment pages. Each page costs calls to the payment
    /// processor, whose own rate limit all buyers share.
    pub(crate) fn admit_payment_page(&self, client: IpAddr) -> Result<(), Refusal> {
        if self.payment_pages.as_ref().is_some_and(|limiter| limiter.check_key(&subscriber(client)).is_err())
        {
            return Err(Code::RateLimited
                .because(format!("One client may open {PAGES_A_MINUTE} payment pages a minute.")));
        }
        Ok(())
    }

    /// Whether a payer's visit to the return page may query the payment processor for this payment's status now, under
    /// the per-payment rate limit.
    pub(crate) fn may_read_page(&self, hosted_payment: &AttemptId) -> bool {
        self.page_reads.as_ref().is_none_or(|limiter| limiter.check_key(hosted_payment).is_ok())
    }

    /// A large cart costs more to price and store, so every 16 lines count as one more anonymous call.
    pub(crate) fn spend_anonymous_lines(&self, client: IpAddr, lines: usize) -> Result<(), Refusal> {
        self.spend_anonymous(client, lines as u32 / 16)
    }

    /// Charges the bytes that an anonymous call is about to store to the anonymous rate limit, as extra calls.
    pub(crate) fn spend_anonymous_bytes(&self, client: IpAddr, bytes: usize) -> Result<(), Refusal> {
        // Charge at most a third of the client's share, so that the largest checkout still fits under a small limit.
        let calls = u32::try_from(bytes / STORED_BYTES_A_CALL).unwrap_or(u32::MAX);
        self.spend_anonymous(client, calls.min(share_of(self.anonymous_per_minute) / 3))
    }

    /// Charges `calls` to the rate limit that all anonymous callers share, and to this client's share of that limit.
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

    /// Grows `permit` to cover `bytes` of the shared memory budget, or refuses as overloaded. The amount is capped, so
    /// that even the largest request fits when it is alone.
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

    /// Returns whether `code` is a load-shedding refusal (rate limited or overloaded), and counts it if so.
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

    /// Returns the numbers of requests refused as `[rate limited, overloaded]`, and resets both to zero.
    pub fn take_shed(&self) -> [u64; 2] {
        self.unrecorded.each_ref().map(|count| count.swap(0, Relaxed))
    }
}

/// One request's reservation from the shared memory budget. The memory is released when the last clone is dropped.
#[derive(Clone, Default)]
pub(crate) struct MemoryPermit(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

/// Returns one client's share of the anonymous calls allowed per minute: a quarter, but at least 60 if the total
/// allows.
fn share_of(per_minute: u32) -> u32 {
    (per_minute / 4).max(per_minute.min(60))
}

/// Returns the address to rate limit a client by. An IPv6 address is cut to its /64, which one subscriber owns whole.
fn subscriber(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
