//! Repeats a purchase's verification, as of the moment when it was made.

use std::fmt::Display;

use jiff::Timestamp;
use serde_json::Value;

use super::file::{File, Proven, Recorded, SEAL_TYPE, Seal, Sealed, hash};
use super::summary::{DisputeSummary, Reviewed};
use crate::ap2::{self, Checkout};
use crate::evidence::{PurchaseEvidence, SignedAuthorization, SignedToken};
use crate::id::{DocumentHash, MandateId};
use crate::jose::json::Object;
use crate::jose::{self, Jws, KeySet, PublicKey, TrustAnchors, Validity, json};
use crate::ledger::{EntryType, Policy, Signers, Witnessed, checkpoint};
use crate::mandate::Authorized;
use crate::receipt;

/// Why a dispute file does not verify.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<jose::Error> for Error {
    fn from(error: jose::Error) -> Self {
        failure(error)
    }
}

impl From<ap2::Error> for Error {
    fn from(error: ap2::Error) -> Self {
        failure(error)
    }
}

fn failure(why: impl Display) -> Error {
    Error(why.to_string())
}

/// For `map_err`: says which part of the file an error is about.
fn within<E: Display>(part: impl Display) -> impl Fn(E) -> Error {
    move |why| Error(format!("{part}: {why}"))
}

fn require(holds: bool, otherwise: impl Display) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(failure(otherwise)) }
}

/// Verifies a dispute file (the signed evidence of one purchase), and returns a summary of what it proves.
///
/// `pinned_bundle` has the seller's root keys, as the verifier saved them earlier. Without it, the keys in the file are
/// used, which proves only that the file is consistent. With a `policy`, the third-party witnesses that it requires
/// must have cosigned every ledger entry.
pub fn review(
    file: &Value,
    pinned_bundle: Option<&Value>,
    policy: Option<&Policy>,
    now: Timestamp,
) -> Result<DisputeSummary, Error> {
    let Sealed { seal, contents: written } = json::typed(file)?;
    let file: File = json::typed(&written)?;
    let signers = Signers::verify(&file.bundle, pinned_bundle, &file.signers).map_err(failure)?;
    let entries: Vec<_> =
        file.entries.iter().map(|proven| check_entry(proven, &signers)).collect::<Result<_, _>>()?;
    let authorized = one(&entries, EntryType::CheckoutAuthorized)?;
    let completed = one(&entries, EntryType::CheckoutCompleted)?;
    require(
        entries.iter().all(|each| each.facts.quote_id == authorized.facts.quote_id)
            && entries.is_sorted_by(|a, b| a.entry.seq < b.entry.seq)
            && completed.facts.attempt_id == authorized.facts.attempt_id,
        "the entries are not those of one purchase, each once and in order",
    )?;

    let checkout = check_quote(&file.evidence, &signers, authorized).map_err(within("the quote"))?;
    let reserved_at: Timestamp = authorized.entry.at.parse().map_err(failure)?;
    let seller_url = signers
        .seller_url(&authorized.entry.signer, reserved_at.as_second())
        .ok_or_else(|| failure("the SVID names no seller"))?;
    let authorization = check_mandate(&file.evidence, &checkout, seller_url, authorized, reserved_at)
        .map_err(within("the authorization"))?;
    require(
        authorized.facts.evidence_hash == Some(hash(written.get("evidence").unwrap_or(&Value::Null))?),
        format_args!(
            "the evidence is not what entry {} recorded at the time of purchase",
            authorized.entry.seq
        ),
    )?;
    check_receipts(&file, &signers, &checkout, one(&entries, EntryType::PaymentIntentCreated)?, completed)?;

    let mut witnessed = Vec::new();
    if let Some(policy) = policy {
        for proven in &file.entries {
            witnessed.push(check_witnessed(proven, &signers, policy, now)?);
        }
    }
    let sealed_at = check_seal(&seal, written, &signers, now)?;
    Ok(DisputeSummary::of(&Reviewed {
        file: &file,
        entries: &entries,
        signers: &signers,
        checkout: &checkout,
        authorization: &authorization,
        questions: &file.evidence.merchant.questions,
        witnessed: &witnessed,
        is_pinned: pinned_bundle.is_some(),
        sealed_at,
        seller_url,
        authorized,
        completed,
    })?)
}

/// Checks that a dispute file's mandates rest on keys or root certificates that you got from their issuer.
///
/// Call [`review`] too. It verifies each mandate under the key and root that the seller recorded, and this shows only
/// whose those are.
pub fn check_issuer(file: &Value, keys: &KeySet, roots: &TrustAnchors) -> Result<(), Error> {
    let authorization: SignedAuthorization = json::typed(&file["evidence"]["authorization"])?;
    let is_issuers = |(_, token): &(&str, &SignedToken)| {
        keys.keys().any(|key| *key == token.key) || token.anchor.as_ref().is_some_and(|root| roots.has(root))
    };
    let tokens = authorization.parts();
    require(!tokens.is_empty(), "this purchase was made with no mandate, so it has no issuer")?;
    require(
        tokens.iter().all(is_issuers),
        "its mandates were not signed with the issuer's keys that you gave",
    )
}

fn check_entry<'a>(
    Proven { entry, proof, .. }: &'a Proven,
    signers: &Signers,
) -> Result<Recorded<'a>, Error> {
    signers.check_proven(entry, proof).map_err(Error)?;
    Ok(Recorded { entry, facts: json::typed(&entry.facts).map_err(within(format!("entry {}", entry.seq)))? })
}

/// Finds the earliest signed ledger snapshot (checkpoint) that includes the entry and has the third-party cosignatures
/// that `policy` requires. Returns who cosigned it, and when.
fn check_witnessed(
    Proven { entry, proof, witnessed }: &Proven,
    signers: &Signers,
    policy: &Policy,
    now: Timestamp,
) -> Result<Witnessed, Error> {
    let check = |proof: &String| {
        checkpoint::check_proof(
            proof,
            entry.leaf(),
            entry.seq.wrapping_sub(1),
            &signers.every_checkpoint_key,
        )?;
        signers.witnessed(proof.split_once("\n\n").map_or("", |(_, note)| note), policy, now)
    };
    let mut outcomes: Vec<_> = witnessed.iter().chain([proof]).map(check).collect();
    let best = outcomes.iter().position(Result::is_ok).unwrap_or(outcomes.len().saturating_sub(2));
    outcomes.swap_remove(best).map_err(|why| {
        Error(format!(
            "the checkpoint of entry {}: {why}. If the entry is new, export the file again shortly",
            entry.seq
        ))
    })
}

fn one<'a>(entries: &'a [Recorded], kind: EntryType) -> Result<&'a Recorded<'a>, Error> {
    let mut found = entries.iter().filter(|each| each.entry.is(kind));
    match (found.next(), found.next()) {
        (Some(entry), None) => Ok(entry),
        _ => Err(Error(format!("the file must have exactly one {} entry", kind.as_str()))),
    }
}

/// Returns the seller's signing key that the token's `kid` names, if the key was certified at the Unix time `seconds`.
fn key_at<'a>(token: &str, seconds: i64, signers: &'a Signers) -> Result<&'a PublicKey, Error> {
    let key = Jws::parse(token)?.kid().and_then(|kid| signers.key_at(kid, seconds));
    key.ok_or_else(|| failure("no SVID vouches for its signer"))
}

/// Returns the seller's signing key that the token's `kid` names, if the key was certified at the token's `iat`.
fn key_when_issued<'a>(token: &str, signers: &'a Signers) -> Result<&'a PublicKey, Error> {
    let Validity { iat, .. } = json::typed(&Jws::parse(token)?.claims()?)?;
    key_at(token, iat.ok_or_else(|| failure("it has no iat"))?, signers)
}

fn check_quote(
    evidence: &PurchaseEvidence,
    signers: &Signers,
    authorized: &Recorded,
) -> Result<Checkout, Error> {
    let key = key_at(&evidence.quote_jws, evidence.checked_at.as_second(), signers)?;
    let checkout = Checkout::signed_by(&evidence.quote_jws, key)?;
    require(
        authorized.facts.quote_hash == Some(checkout.quote_hash())
            && authorized.entry.amount() == Some(checkout.total()),
        format_args!("it is not the one that entry {} names", authorized.entry.seq),
    )?;
    Ok(checkout)
}

/// Verifies the purchase's recorded authorization (mandate) again, as of the time of purchase: its signatures,
/// audience, match with the checkout, terms, the buyer's spending rules and earlier use.
fn check_mandate(
    evidence: &PurchaseEvidence,
    checkout: &Checkout,
    seller_url: &str,
    authorized: &Recorded,
    reserved_at: Timestamp,
) -> Result<Authorized, Error> {
    let caller = authorized.facts.actor.as_ref().and_then(|actor| actor.kid);
    // A platform signs a shop's requests with its own key, which need not be the agent's.
    let envelope_key = caller.filter(|_| authorized.facts.operation == "create_checkout");
    let recipient =
        evidence.authorization.recipient(seller_url, checkout.merchant_id().unwrap_or(seller_url));
    let usage =
        |id: &MandateId| evidence.earlier_usage.iter().find(|(of, _)| of == id).map(|(_, usage)| *usage);
    let authorization = evidence
        .authorization
        .verify_signatures(caller)?
        .addressed_to(recipient.called_by(envelope_key))?
        .bound_to(checkout)?
        .allowed_at(evidence.checked_at)?
        .was_within_intents(&evidence.merchant)?
        .unspent_at(reserved_at, &usage)?;
    require(authorization.mandates().iter().all(|id| usage(id).is_some()), "its earlier use is not stated")?;
    Ok(authorization)
}

fn check_receipts(
    file: &File,
    signers: &Signers,
    checkout: &Checkout,
    payment: &Recorded,
    completed: &Recorded,
) -> Result<(), Error> {
    let receipts = &file.receipts;
    let key = key_when_issued(&receipts.receipt_jws, signers).map_err(within("the receipt"))?;
    let receipt = receipt::verify(&receipts.receipt_jws, key, checkout).map_err(within("the receipt"))?;
    signers
        .check_not_revoked(&key.thumbprint().to_string(), Some(completed.entry.seq))
        .map_err(within("the receipt"))?;
    require(
        receipt.payment_intent == payment.facts.payment_intent
            && receipt.audit_hash == payment.entry.hash
            && completed.facts.receipt_hash == Some(DocumentHash::of(&receipts.receipt_jws)),
        "the receipt is not for this purchase",
    )?;
    if let SignedAuthorization::Ap2(ap2) = &file.evidence.authorization {
        for (side, chain, receipt) in [
            ("checkout", &ap2.checkout, &receipts.checkout_receipt),
            ("payment", &ap2.payment, &receipts.payment_receipt),
        ] {
            ap2::verify_receipt(receipt.as_deref().unwrap_or_default(), key, &chain.text)
                .map_err(within(format!("the AP2 {side} receipt")))?;
        }
    }
    Ok(())
}

/// Checks that `seal` is the seller's signature over exactly these dispute file contents. Returns the time of signing,
/// in Unix seconds.
fn check_seal(seal: &str, contents: Object, signers: &Signers, now: Timestamp) -> Result<i64, Error> {
    let key = key_when_issued(seal, signers).map_err(within("the seal"))?;
    let claims = Jws::open(seal, SEAL_TYPE, key).and_then(|claims| json::typed(&claims));
    let Seal { iat, sha256 } = claims.map_err(within("the seal"))?;
    signers
        .check_not_revoked(&key.thumbprint().to_string(), None)
        .map_err(|why| Error(format!("the seal: {why}; ask the seller to export the file again")))?;
    require(
        sha256 == hash(&contents.into())?,
        "the file is not as the seller sealed it, so a part was changed, added or removed",
    )?;
    let validity = Validity { iat: Some(iat), ..Validity::default() };
    validity.check(now).map_err(|untimely| Error(format!("the seal {untimely}")))?;
    Ok(iat)
}
