//! The table of refusal reason codes, with each code's checks, HTTP status and remedy. Replies, the ledger and
//! `contracts/reason-codes.json` all use this one table.

use serde::{Deserialize, Serialize};

/// The properties of one API error code: its name, the checks that produce it, its HTTP status, whether to retry, and
/// advice for the caller.
pub(crate) struct Rule {
    pub name: &'static str,
    /// Which of the numbered purchase authorization checks (1 to 10) can produce this error code. A `None` entry means
    /// that it can also arise outside those checks.
    pub steps: &'static [Option<u8>],
    pub status: u16,
    /// Whether the same request may succeed if it is retried later.
    pub retryable: bool,
    pub remedy: &'static str,
}

macro_rules! codes {
    (@step _) => { None };
    (@step $step:literal) => { Some($step) };
    (@retryable retry) => { true };
    (@retryable final) => { false };
    ($($variant:ident $name:literal [$($step:tt),+] $status:literal $retry:tt $remedy:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub(crate) enum Code { $(#[serde(rename = $name)] $variant),+ }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn rule(self) -> &'static Rule {
                match self {
                    $(Self::$variant => &Rule {
                        name: $name,
                        steps: &[$(codes!(@step $step)),+],
                        status: $status,
                        retryable: codes!(@retryable $retry),
                        remedy: $remedy,
                    }),+
                }
            }
        }
    };
}

codes! {
    RequestInvalid "request_invalid" [_] 400 final
        "Correct what the message names. The schemas are under /schemas/.";
    CheckoutInvalid "checkout_invalid" [_, 4] 400 final
        "Follow /schemas/checkout.schema.json. Send one mandate with an envelope, and none with an operator token.";
    RequestTooLarge "request_too_large" [_] 413 final
        "Stay within the limit that the message names.";
    RateLimited "rate_limited" [_] 429 retry
        "Wait for the time in Retry-After, then repeat the call.";
    SearchBudgetExhausted "search_budget_exhausted" [_] 429 retry
        "Search again later, or as a listed buyer with an envelope.";

    AuthorizationInvalid "authorization_invalid" [1] 401 final
        "Send one header, Authorization: Bearer <compact JWS>.";
    HeaderForbidden "header_forbidden" [2] 401 final
        "Give the bearer a header with only alg (ES256), typ (request+jwt, or JWT for an operator token) and kid.";
    SignerUnknown "signer_unknown" [3] 401 final
        "Ask the merchant to list your domain, and sign with a key from your key set, named by kid.";
    IdentityRevoked "identity_revoked" [3] 401 final
        "Use another key or token. The merchant has revoked this one.";
    SignatureInvalid "signature_invalid" [3] 401 final
        "Sign with ES256, as 64 bytes r and s, using the key that kid or keyid names.";
    EnvelopeInvalid "envelope_invalid" [3] 401 final
        "Sign a fresh envelope for this seller, this operation and exactly this input.";
    TokenInvalid "token_invalid" [3] 401 final
        "Ask the seller's operator for a new token.";
    KeysUnavailable "keys_unavailable" [3, 5] 503 retry
        "Repeat the call shortly. Nothing was spent.";
    AuthorizationMissing "authorization_missing" [4] 401 final
        "Send a request envelope or an operator token as Authorization: Bearer.";
    IssuerUntrusted "issuer_untrusted" [5] 403 final
        "Get a mandate from an authority that this merchant trusts.";
    MandateInvalid "mandate_invalid" [5] 403 final
        "Mint the mandate again. `counterfoil verify --explain` shows what is wrong with it.";
    AuthorizationDenied "authorization_denied" [6] 403 final
        "Address the mandate to this seller, and sign the call with the key that the mandate names.";
    QuoteUnavailable "quote_unavailable" [7] 404 final
        "Search again as the same buyer, and authorize the new quote.";
    QuoteHashMismatch "quote_hash_mismatch" [7] 409 final
        "Hash the decoded payload bytes of this quote's JWS, with no canonicalization.";
    CurrencyMismatch "currency_mismatch" [7] 409 final
        "Use the quote's currency in both the call and the mandate.";
    MandateQuoteMismatch "mandate_quote_mismatch" [7] 409 final
        "Close both mandates again over this quote, with the value that the message expects. A wrong payment.reference needs a new open payment mandate from the authority.";
    MandateExpired "mandate_expired" [8] 403 final
        "Get a new mandate, or sign the closing hop again if only that is stale.";
    MandateNotYetValid "mandate_not_yet_valid" [8] 403 final
        "Give iat and nbf in seconds, not milliseconds. If they are, check the signer's clock, or wait until the mandate begins.";
    AmountExceedsCap "amount_exceeds_cap" [8] 403 final
        "Choose a cheaper option, or ask for a mandate with a higher cap.";
    ConstraintViolated "constraint_violated" [8] 403 final
        "Choose a purchase that the mandate allows, or ask for another mandate.";
    ConstraintUnresolved "constraint_unresolved" [8] 403 final
        "Disclose every constraint, or have the person approve this quote directly.";
    ConfirmationRequired "confirmation_required" [8] 403 final
        "Show this quote to the person, and return with a cart-stage mandate_jws, or over UCP with direct mandates. Nothing was spent.";
    InstrumentNotAccepted "instrument_not_accepted" [8, 4] 403 final
        "Pay with an instrument that this seller's rail accepts.";
    MandateConsumed "mandate_consumed" [9] 409 final
        "If error.original is present, the purchase is made and that is its reply. Another purchase needs a new mandate.";
    QuoteConsumed "quote_consumed" [9] 409 final
        "This quote is sold. Search again for a new one.";
    BudgetExhausted "budget_exhausted" [9] 409 final
        "Choose a cheaper option, or ask for a new budget.";
    RecurrenceExceeded "recurrence_exceeded" [9] 409 final
        "Wait until the mandate allows another purchase, or ask for a new one.";
    CheckoutInProgress "checkout_in_progress" [9, _] 409 retry
        "Repeat this call shortly. Do not start another purchase.";
    MandateRevoked "mandate_revoked" [10] 403 final
        "Go back to the person. The authority has withdrawn this mandate.";
    RevocationUnavailable "revocation_unavailable" [10] 503 retry
        "Repeat the call shortly. Nothing was spent.";

    PaymentDeclined "payment_declined" [_] 402 final
        "Pay with another instrument. The quote and the mandate are still unspent.";
    PaymentAmbiguous "payment_ambiguous" [_] 503 retry
        "Repeat this same call until it gives a final answer. Do not buy again: the payment may have been made.";
    RailUnavailable "rail_unavailable" [_] 503 retry
        "Repeat the call later. Nothing was charged.";
    BackendUnavailable "backend_unavailable" [_] 503 retry
        "Repeat the call later. Nothing was charged.";
    StoreUnavailable "store_unavailable" [_] 503 retry
        "Repeat this same call shortly, and do not start another purchase in its place.";
    Overloaded "overloaded" [_] 503 retry
        "Wait for the time in Retry-After, then repeat the call.";
    NoFlights "no_flights" [_] 404 final
        "Try another day, route or airline.";
    FaresUnavailable "fares_unavailable" [_] 503 retry
        "Search again later.";

    InvalidProfileUrl "invalid_profile_url" [_] 400 final
        "Name the platform's UCP profile by a public https URL, in UCP-Agent or in meta.";
    ProfileUnreachable "profile_unreachable" [_] 424 retry
        "Serve the profile with status 200 and no redirect, then repeat the call.";
    ProfileMalformed "profile_malformed" [_] 422 final
        "Correct the platform's UCP profile.";
    VersionUnsupported "version_unsupported" [_] 422 final
        "Use a UCP version from this seller's /.well-known/ucp.";
    CapabilitiesIncompatible "capabilities_incompatible" [_] 400 final
        "List that capability in the platform's profile, at the profile's own version.";
    SignatureMissing "signature_missing" [3] 401 final
        "Send X-API-Key, or sign the request as UCP describes, with a key from the profile.";
    ApiKeyInvalid "api_key_invalid" [3] 401 final
        "Send the key that the merchant has on file for this profile.";
    KeyNotFound "key_not_found" [3] 401 final
        "Publish the signing key in the platform's profile, a minute before its first use.";
    AlgorithmUnsupported "algorithm_unsupported" [3] 400 final
        "Sign with a P-256 key, as 64 bytes r and s.";
    DigestMismatch "digest_mismatch" [3] 400 final
        "Give Content-Digest the sha-256 of the very bytes that are sent.";
    MandateRequired "mandate_required" [4] 403 final
        "Send ap2.checkout_mandate, and the payment mandate as the credential's token or as ap2.payment_mandate.";
    MerchantAuthorizationMissing "merchant_authorization_missing" [7] 409 final
        "Close the mandate over a response's ap2.checkout_jwt, or its reattached merchant_authorization.";
    MerchantAuthorizationInvalid "merchant_authorization_invalid" [7] 409 final
        "Put the checkout in the mandate exactly as this seller signed it.";
    PriceChanged "price_changed" [7] 409 final
        "Review the checkout as it now stands, and complete it again with a new idempotency key.";
    CheckoutIncomplete "checkout_incomplete" [7, _] 409 final
        "Update the checkout until it has no error messages.";
    CheckoutClosed "checkout_closed" [7, _] 409 final
        "Create a new checkout.";
    OutOfStock "out_of_stock" [9, 7] 409 final
        "Lower the quantity, or remove the item.";
    ItemUnavailable "item_unavailable" [_] 404 final
        "Use item ids from the catalog.";
    IdempotencyConflict "idempotency_conflict" [_] 409 final
        "Use a new idempotency key for a different request.";

    OperatorRequired "operator_required" [_] 401 final
        "Send a token from `counterfoil token --scope SCOPE` as the bearer, or sign in to the console with it.";
    ScopeMissing "scope_missing" [_] 403 final
        "Ask the seller's operator for a token with the scope that the message names.";
    ActionRefused "action_refused" [_] 409 final
        "Read the order as it now stands. The message says what is in the way.";
    RefundUnknown "refund_unknown" [_] 503 retry
        "Repeat this with the same id until it gives a final answer. Under another id, it would be a second refund.";

    NotFound "not_found" [_] 404 final
        "/openapi.json lists the routes.";
    MethodNotAllowed "method_not_allowed" [_] 405 final
        "Use a method from the Allow header.";
    OriginForbidden "origin_forbidden" [_] 403 final
        "Call from a program, or from a page on this seller's own origin.";
    InternalError "internal_error" [_] 500 retry
        "Repeat this same call. If it fails again, give the request_id to the merchant.";
}

impl Code {
    pub fn name(self) -> &'static str {
        self.rule().name
    }

    pub fn is_retryable(self) -> bool {
        self.rule().retryable
    }
}
