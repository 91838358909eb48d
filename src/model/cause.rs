//! A refusal's cause, as the ledger records it. The ledger may be public, so a cause has none of the caller's text.

use std::borrow::Cow;

use counterfoil_verify::ap2;
use counterfoil_verify::money::Money;

use super::Code;
use super::diagnosis::sentence;

/// Why a request was refused: a fixed sentence that is filled in with typed figures and the seller's own values.
#[derive(Clone, Default)]
pub(crate) struct Cause {
    pub sentence: Cow<'static, str>,
    /// The constraint or setting that was broken, such as `payment.amount_range`.
    pub constraint: Option<&'static str>,
    pub limit: Option<Money>,
    /// What earlier purchases have spent of `limit`, if it is a budget.
    pub spent: Option<Money>,
    /// The catalog's id of the item that could not be sold.
    pub item_id: Option<String>,
}

impl Cause {
    /// Returns by how much a purchase of `total` is over the limit.
    pub(super) fn over_by(&self, total: Money) -> Option<Money> {
        let wanted = self.spent.map_or(Some(total), |spent| spent.checked_add(total))?;
        let limit = self.limit.filter(|limit| limit.currency() == total.currency())?;
        Money::new(wanted.minor().checked_sub(limit.minor())?, limit.currency()).ok()
    }
}

impl From<&ap2::Cause> for Cause {
    fn from(cause: &ap2::Cause) -> Self {
        let ap2::Cause { constraint, limit, spent, .. } = *cause;
        Self { sentence: sentence(&cause.sentence).into(), constraint, limit, spent, item_id: None }
    }
}

impl Code {
    /// Returns the cause of a refusal whose message may repeat the caller's text, and which sets no cause of its own.
    pub(super) fn general_cause(self) -> &'static str {
        use Code::*;
        match self {
            RequestInvalid => "The request is malformed.",
            CheckoutInvalid => "The input does not follow the checkout's schema.",
            RequestTooLarge => "The request is over one of the seller's size limits.",
            AuthorizationInvalid => "The bearer is not a compact JWS.",
            HeaderForbidden => "The bearer's header is not one that the seller allows.",
            SignerUnknown => {
                "The caller is not a listed buyer, or signed with a key that it has not published."
            }
            SignatureInvalid => "The request's signature does not verify.",
            SignatureMissing => "The request does not prove that it is from the platform that it names.",
            EnvelopeInvalid => "The envelope has expired, or is for another seller, operation or input.",
            TokenInvalid => "The operator token is malformed, has expired, or does not allow this.",
            KeysUnavailable => "The signer's keys could not be fetched.",
            IssuerUntrusted => "The mandate is not signed by an authority that this merchant trusts.",
            MandateInvalid => "The mandate is malformed, or its signature does not verify.",
            MerchantAuthorizationInvalid => "The checkout in the mandate is not as this seller signed it.",
            QuoteHashMismatch => "The quote_hash is not this quote's.",
            CurrencyMismatch => "The currency is not the quote's.",
            ConstraintViolated => "The purchase is outside the person's intent.",
            ConfirmationRequired => "The person's intent needs them to confirm this purchase.",
            InstrumentNotAccepted => "The payment instrument is not one that this seller accepts.",
            RevocationUnavailable => "The mandate's issuer could not confirm it.",
            InvalidProfileUrl => "The request names no UCP profile that the seller may fetch.",
            ProfileUnreachable => "The platform's profile could not be fetched.",
            ProfileMalformed => "The platform's profile is not usable.",
            VersionUnsupported => {
                "The platform's profile is for a UCP version that this shop does not speak."
            }
            ItemUnavailable => "The catalog has none of the items that were asked for.",
            CheckoutIncomplete => "The checkout lacks a detail, or has a wrong one.",
            NoFlights => "No flight can be sold on that route and day.",
            FaresUnavailable => "The source of fares failed.",
            _ => "The reply to the caller has the details.",
        }
    }
}
