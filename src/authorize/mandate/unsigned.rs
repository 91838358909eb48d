//! Purchases without a mandate: by a listed platform, or by a person on the payment processor's page.

use counterfoil_verify::ap2::Instrument;
use counterfoil_verify::evidence::{PersonAuthorization, PlatformAuthorization, SignedAuthorization};
use counterfoil_verify::id::MandateId;
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use jiff::Timestamp;

use super::VerifiedMandate;
use crate::model::{Grant, Quota, QuotaLimit};
use crate::util::clock;

/// Returns the quota that caps an agent platform's spending for the day. It covers purchases with no mandate and those
/// whose mandate the platform signed itself, because both rely on the platform's key alone.
pub(crate) fn daily_quota(profile_url: &str, cap: Money, now: Timestamp) -> Quota {
    let id = MandateId(format!("platforms/{}/{}", clock::day(now), Digest::of(profile_url)));
    Quota { id, limit: QuotaLimit::Amount(cap), survives_decline: false }
}

pub(crate) fn by_platform(
    platform: PlatformAuthorization,
    instrument: Option<Instrument>,
) -> VerifiedMandate {
    let repeat_key = Digest::of(format!("platform {}", platform.profile_url));
    let grant = Grant {
        issuer: Some(platform.profile_url.clone()),
        instrument,
        instrument_is_vouched: true,
        ..Grant::new(repeat_key, SignedAuthorization::Platform { platform: platform.clone() })
    };
    VerifiedMandate { signed: platform.into_mandate(), grant, wallet: None }
}

pub(crate) fn by_person(person: PersonAuthorization) -> VerifiedMandate {
    let repeat_key = Digest::of(format!("person {}", person.attempt_id));
    let grant = Grant::new(repeat_key, SignedAuthorization::Person { person: person.clone() });
    VerifiedMandate { signed: person.into_mandate(), grant, wallet: None }
}
