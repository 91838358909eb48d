//! Verifying a pair of AP2 mandates (check 5).

use counterfoil_verify::ap2::{Instrument, Pair, VerifiedPair};
use counterfoil_verify::evidence::{Ap2Evidence, SignedAuthorization, TokenTie};
use counterfoil_verify::jose::{Digest, PublicKey};
use counterfoil_verify::mandate::Mandate as _;

use super::VerifiedMandate;
use super::root::{PlatformKeys, Root};
use crate::authorize::Authorizer;
use crate::model::{Code, Grant, ReceiptReferences, Refusal, WalletFacts};

/// The two mandates of a purchase in the AP2 protocol, unparsed: `checkout` approves what is bought, and `payment`
/// approves paying for it. Each is a chain of signed tokens.
#[derive(Clone, Copy, serde::Deserialize)]
pub(crate) struct Chains<'a> {
    pub checkout: &'a str,
    pub payment: &'a str,
}

/// The checkout mandate and payment mandate that authorize a purchase in the AP2 protocol, with what the API knows
/// about the request that carried them.
pub(crate) struct PresentedPair<'a> {
    pub chains: Chains<'a>,
    /// The thumbprint of the key that signed the request, as the ledger records it.
    pub caller_key: Option<Digest>,
    /// Whether the buyer's mandates must name an agent's key and be signed with it. This is required when the request
    /// itself is unsigned.
    pub needs_an_agent: bool,
    pub platform: Option<PlatformKeys<'a>>,
    pub token: Option<ReleasedToken<'a>>,
}

/// A payment token to charge, sent separately from the buyer's signed payment mandate. The buyer's credential provider
/// (such as a wallet) releases it only after that mandate is signed, so the mandate cannot name it.
pub(crate) struct ReleasedToken<'a> {
    /// The id of the payment instrument that the caller says the token belongs to.
    pub instrument_id: &'a str,
    pub token: String,
    pub is_from_listed_platform: bool,
}

pub(crate) async fn verify(
    authorizer: &Authorizer,
    presented: PresentedPair<'_>,
) -> Result<VerifiedMandate, Refusal> {
    let PresentedPair { chains, caller_key, needs_an_agent, platform, token } = presented;
    let mut unverified = Pair::parse(chains.checkout, chains.payment)?;
    let [checkout_chain, payment_chain] = unverified.chains();
    let checkout_root = Root::find(authorizer, platform, checkout_chain).await?;
    let payment_root = Root::find(authorizer, platform, payment_chain).await?;
    let checkout = checkout_root.signed(chains.checkout);
    let payment = payment_root.signed(chains.payment);
    let signed = unverified.verify_under([checkout.root_key(), payment.root_key()], caller_key)?;
    let pair = signed.mandate();
    if needs_an_agent && pair.is_bearer_presentation() {
        return Err(Code::AuthorizationMissing
            .because("A wallet's mandate that names no agent is taken only with an envelope."));
    }

    let is_allowed_third_party = |audience: &&str| {
        payment_root.conventions.payment_audiences.iter().any(|listed| listed == audience)
            && !authorizer.seller.audiences().contains(audience)
    };
    let evidence = Ap2Evidence {
        checkout,
        payment,
        payment_audience: pair.payment_audience().filter(is_allowed_third_party).map(str::to_owned),
        token_tied_by: token.as_ref().map(|_| TokenTie::CallersWord),
    };
    let (instrument, instrument_is_vouched) = instrument_to_charge(pair, token)?;
    let [checkout_id, payment_id] = pair.roots();
    let [checkout_references, payment_references] = pair.references();
    let agents = pair.agents().map(|key| key.map(PublicKey::thumbprint));
    // The repeat key is stored and compared later, so the way it is computed must never change.
    let repeat_key = Digest::of_json(&(checkout_id, payment_id, agents));
    let grant = Grant {
        issuer: Some(payment_root.issuer.into()),
        allowances: pair.allowances(),
        instrument: Some(instrument),
        instrument_is_vouched,
        ap2: Some(ReceiptReferences {
            checkout: checkout_root.conventions.cite(checkout_references),
            payment: payment_root.conventions.cite(payment_references),
            closing: pair.closing_id().clone(),
        }),
        revocable: checkout_root.revocable(checkout_id).chain(payment_root.revocable(payment_id)).collect(),
        ..Grant::new(repeat_key, SignedAuthorization::Ap2(evidence.into()))
    };
    let wallet = [&payment_root, &checkout_root].into_iter().find_map(|root| {
        let credential_type = root.credential_type.clone()?;
        let [checkout_signers, payment_signers] = pair.signers();
        Some(WalletFacts {
            credential_type,
            credential_issuer: root.issuer.into(),
            checkout_signers,
            payment_signers,
        })
    });
    Ok(VerifiedMandate { signed: signed.into_any(), grant, wallet })
}

/// Returns the payment instrument to charge, and whether a party that the merchant trusts named it.
fn instrument_to_charge(
    pair: &VerifiedPair,
    token: Option<ReleasedToken>,
) -> Result<(Instrument, bool), Refusal> {
    let signed = pair.payment_instrument();
    match token {
        None => Ok((signed.clone(), pair.root_names_instrument())),
        Some(ReleasedToken { instrument_id, token, is_from_listed_platform }) if instrument_id == signed.id => {
            Ok((Instrument { id: token, kind: signed.kind.clone(), details: Default::default() }, is_from_listed_platform))
        }
        Some(_) => Err(Code::InstrumentNotAccepted
            .because("The instrument that holds the token must have the id of the payment mandate's payment_instrument.")
            .at_step(4)),
    }
}
