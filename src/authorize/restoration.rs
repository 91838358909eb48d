//! Refusing quotes and mandates from before a restore. The store may have lost the purchases that used them, so they
//! cannot be shown to be unspent.

use counterfoil_verify::jose::CLOCK_SKEW_SECONDS;
use counterfoil_verify::mandate::Mandate;
use jiff::{SignedDuration, Timestamp};

use crate::model::id::QuoteId;
use crate::model::{Code, Refusal};

/// Returns the earliest issue time (`iat`) that a buyer's mandate may have after the database was restored from backup.
/// An older mandate may have paid for a purchase that the restore lost. The time includes a margin for clock skew.
pub(crate) fn first_trusted_iat(restored_at: Timestamp) -> Timestamp {
    restored_at.saturating_add(SignedDuration::from_secs(CLOCK_SKEW_SECONDS)).unwrap_or(Timestamp::MAX)
}

pub(super) fn check_quote_is_since_restore(
    restored_at: Option<Timestamp>,
    quote: &QuoteId,
) -> Result<(), Refusal> {
    match restored_at {
        Some(at) if quote.issued_at() < Some(at) => Err(Code::QuoteUnavailable
            .stating(format!("The seller was restored from a backup at {at}, and the offer is older."))),
        _ => Ok(()),
    }
}

pub(super) fn check_mandate_is_since_restore(
    restored_at: Option<Timestamp>,
    mandate: &dyn Mandate,
) -> Result<(), Refusal> {
    match restored_at.map(first_trusted_iat) {
            Some(at) if mandate.may_predate(at.as_second()) => Err(Code::MandateExpired
                .stating(format!("The seller was restored from a backup, and takes only what has an iat from {at} on."))
                .remedied("Get a new mandate or token. If an earlier call may have paid, ask the merchant before buying again.")),
            _ => Ok(()),
        }
}
