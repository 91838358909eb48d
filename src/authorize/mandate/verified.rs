//! The result of verifying a mandate (check 5), and the refusals that several kinds of mandate share.

use counterfoil_verify::mandate::Signed;
use counterfoil_verify::text::quoted;

use crate::authorize::trust::Authority;
use crate::model::{Code, Grant, Refusal, WalletFacts};

/// A buyer's permission to make a purchase (mandate), after its signatures have been verified.
pub(crate) struct VerifiedMandate {
    /// The buyer's mandate (permission to buy), with its signatures verified. Its terms are still to be checked.
    pub signed: Signed,
    /// The spending limits, payment instrument and evidence that the store and the payment processor need.
    pub grant: Grant,
    /// The details to record in the ledger, if a person's wallet signed the mandate.
    pub wallet: Option<WalletFacts>,
}

pub(super) fn keys_unavailable(authority: &Authority, why: impl std::fmt::Display) -> Refusal {
    Code::KeysUnavailable
        .because(format!("The keys of {} could not be fetched: {why}.", authority.issuer))
        .caused(format!("The keys of {} could not be fetched.", authority.issuer))
        .at_step(5)
}

pub(super) fn untrusted(issuer: &str) -> Refusal {
    Code::IssuerUntrusted
        .because(format!("{} is not an authority that this merchant trusts.", quoted(issuer)))
}

/// Returns `authority` if the merchant trusts it to sign mandates (permissions to buy). Refuses one that is trusted
/// only to issue credentials to people's wallets.
pub(super) fn signer_of_mandates(authority: &Authority) -> Result<&Authority, Refusal> {
    if !authority.signs_mandates {
        let why = format!(
            "This merchant trusts {} for users' credentials, and not for mandates.",
            authority.issuer
        );
        return Err(Code::IssuerUntrusted.stating(why));
    }
    Ok(authority)
}
