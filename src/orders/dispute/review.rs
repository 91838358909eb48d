//! Repeats a purchase's verification, as of the moment when it was made.

use anyhow::{Context as _, anyhow, bail, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::DisputeSummary;
use super::file::{Contents, Proven, Recorded, SEAL_TYPE, Seal, Sealed, hash};
use super::summary::Reviewed;
use crate::ap2::{self, ChainHashes, Checkout};
use crate::authorize::{self, IntentResult, Mandate};
use crate::id::{DocumentHash, EntryHash, PaymentId, QuoteHash};
use crate::jose::{Jws, PublicKey, Validity, json};
use crate::ledger::{EntryType, Policy, Signers, Witnessed, checkpoint};
use crate::model::{PurchaseEvidence, Refusal, SignedAuthorization};
use crate::money::Money;

/// Without a `pinned_bundle`, the file's own is believed.
pub(crate) fn review(
    file: &Value,
    pinned_bundle: Option<&Value>,
    policy: Option<&Policy>,
    now: Timestamp,
) -> anyhow::Result<DisputeSummary> {
    let Sealed { seal, contents: written } = json::typed(file)?;
    let contents: Contents = json::typed(&written)?;
    let signers = Signers::verify(&contents.bundle, pinned_bundle, &contents.signers)?;
    let entries: Vec<_> =
        contents.entries.iter().map(|proven| check_entry(proven, &signers)).collect::<Result<_, _>>()?;
    let (authorized, completed) =
        (one(&entries, EntryType::CheckoutAuthorized)?, one(&entries, EntryType::CheckoutCompleted)?);
    ensure!(
        entries.iter().all(|each| each.facts.quote_id == authorized.facts.quote_id)
            && entries.is_sorted_by(|a, b| a.entry.seq < b.entry.seq)
            && completed.facts.attempt_id == authorized.facts.attempt_id,
        "the entries are not those of one purchase, each once and in order"
    );

    let checkout = check_quote(&contents.evidence, &signers, authorized).context("the quote")?;
    let reserved_at: Timestamp = authorized.entry.at.parse()?;
    let seller_url = signers
        .seller_url(&authorized.entry.signer, reserved_at.as_second())
        .context("the SVID names no seller")?;
    let (mandate, intent) = check_mandate(&contents.evidence, &checkout, seller_url, authorized, reserved_at)
        .context("the authorization")?;
    ensure!(
        authorized.facts.evidence_hash == Some(hash(&Contents::<Value>::deserialize(&written)?.evidence)?),
        "the evidence is not what entry {} recorded at the time of purchase",
        authorized.entry.seq
    );
    check_receipts(
        &contents,
        &signers,
        &checkout,
        one(&entries, EntryType::PaymentIntentCreated)?,
        completed,
    )?;

    let (seal, sealer): (Seal, _) = open(&seal, SEAL_TYPE, &signers).context("the seal")?;
    let is_sealer_good = signers.check_not_revoked(&sealer.thumbprint().to_string(), None);
    is_sealer_good.map_err(|why| anyhow!("the seal: {why}; ask the seller to export the file again"))?;
    let witnessed = policy
        .iter()
        .flat_map(|policy| contents.entries.iter().map(|proven| witnessed(proven, &signers, policy, now)));
    let witnessed: Vec<_> = witnessed.collect::<Result<_, _>>()?;
    ensure!(
        seal.sha256 == hash(&written.into())?,
        "the file is not as the seller sealed it, so a part was changed, added or removed"
    );
    Validity { iat: Some(seal.iat), ..Validity::default() }
        .check(now)
        .map_err(|untimely| anyhow!("the seal {untimely}"))?;
    DisputeSummary::of(&Reviewed {
        file: &contents,
        entries: &entries,
        signers: &signers,
        checkout: &checkout,
        mandate: &*mandate,
        sealed_at: seal.iat,
        witnessed: &witnessed,
        is_pinned: pinned_bundle.is_some(),
        intent,
        seller_url,
        authorized,
        completed,
    })
}

fn check_entry<'a>(
    Proven { entry, proof, .. }: &'a Proven,
    signers: &Signers,
) -> anyhow::Result<Recorded<'a>> {
    signers.check_proven(entry, proof).map_err(anyhow::Error::msg)?;
    Ok(Recorded { entry, facts: json::typed(&entry.facts).with_context(|| format!("entry {}", entry.seq))? })
}

/// Under the earliest checkpoint that meets the policy.
fn witnessed(
    Proven { entry, proof, witnessed }: &Proven,
    signers: &Signers,
    policy: &Policy,
    now: Timestamp,
) -> anyhow::Result<Witnessed> {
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
        anyhow!(
            "the checkpoint of entry {}: {why}. If the entry is new, export the file again shortly",
            entry.seq
        )
    })
}

fn one<'a>(entries: &'a [Recorded], kind: EntryType) -> anyhow::Result<&'a Recorded<'a>> {
    let mut found = entries.iter().filter(|each| each.entry.is(kind));
    match (found.next(), found.next()) {
        (Some(entry), None) => Ok(entry),
        _ => bail!("the file must have exactly one {} entry", kind.as_str()),
    }
}

/// The claims of a token that an instance signed while its SVID held, and that instance's key.
fn open<'a, T: DeserializeOwned>(
    token: &str,
    typ: &str,
    signers: &'a Signers,
) -> anyhow::Result<(T, &'a PublicKey)> {
    let jws = Jws::parse(token)?;
    let Validity { iat, .. } = json::typed(&jws.claims()?)?;
    let issued_at = iat.context("it has no iat")?;
    let key =
        jws.kid().and_then(|kid| signers.key_at(kid, issued_at)).context("no SVID vouches for its signer")?;
    Ok((json::typed(&Jws::open(token, typ, key)?)?, key))
}

fn check_quote(
    evidence: &PurchaseEvidence,
    signers: &Signers,
    authorized: &Recorded,
) -> anyhow::Result<Checkout> {
    let (jws, at) = (&evidence.quote_jws, evidence.checked_at);
    let key = Jws::parse(jws)?.kid().and_then(|kid| signers.key_at(kid, at.as_second()));
    let checkout = Checkout::signed_by(jws, key.context("no SVID vouches for its signer")?)?;
    checkout.check_current(at)?;
    ensure!(
        authorized.facts.quote_hash == Some(checkout.quote_hash())
            && authorized.entry.amount() == Some(checkout.total()),
        "it is not the one that entry {} names",
        authorized.entry.seq
    );
    Ok(checkout)
}

/// Checks 5 to 9.
fn check_mandate(
    evidence: &PurchaseEvidence,
    checkout: &Checkout,
    seller_url: &str,
    authorized: &Recorded,
    reserved_at: Timestamp,
) -> anyhow::Result<(Box<dyn Mandate>, Option<IntentResult>)> {
    let (at, refused) = (evidence.checked_at, |refusal: Refusal| anyhow!(refusal.message));
    let caller = authorized.facts.actor.as_ref().and_then(|actor| actor.kid);
    let mandate = authorize::reopen(&evidence.authorization, caller).map_err(refused)?;
    mandate.check_audience(&[seller_url, checkout.merchant_id().unwrap_or(seller_url)]).map_err(refused)?;
    if let Some((holder, caller)) =
        mandate.holder().zip(caller).filter(|_| authorized.facts.operation == "create_checkout")
    {
        ensure!(holder == caller, "it was for the key {holder}, and the call was signed by another");
    }
    mandate.check_binding(checkout).and_then(|()| mandate.check_terms(checkout, at)).map_err(refused)?;
    let intent = IntentResult::of(&*mandate, checkout, &evidence.merchant, at).map_err(refused)?;
    intent.iter().try_for_each(IntentResult::check).map_err(refused)?;
    for allowance in mandate.allowances() {
        let usage = evidence.earlier_usage.iter().find(|(id, _)| *id == allowance.id);
        let (_, usage) = usage.context("its earlier use is not stated")?;
        allowance.limits.iter().try_for_each(|limit| limit.check(usage, checkout.total(), reserved_at))?;
    }
    Ok((mandate, intent))
}

/// What `receipt_jws` must agree on with the quote and the ledger.
#[derive(PartialEq, Deserialize)]
struct Receipt {
    quote_hash: QuoteHash,
    #[serde(flatten)]
    total: Money,
    payment_intent: Option<PaymentId>,
    audit_hash: EntryHash,
}

fn check_receipts(
    file: &Contents,
    signers: &Signers,
    checkout: &Checkout,
    payment: &Recorded,
    completed: &Recorded,
) -> anyhow::Result<()> {
    let receipts = &file.receipts;
    let (receipt, key): (Receipt, _) =
        open(&receipts.receipt_jws, "receipt+jwt", signers).context("the receipt")?;
    let is_signer_good = signers.check_not_revoked(&key.thumbprint().to_string(), Some(completed.entry.seq));
    is_signer_good.map_err(|why| anyhow!("the receipt: {why}"))?;
    let expected = Receipt {
        quote_hash: checkout.quote_hash(),
        total: checkout.total(),
        payment_intent: payment.facts.payment_intent.clone(),
        audit_hash: payment.entry.hash,
    };
    ensure!(
        receipt == expected && completed.facts.receipt_hash == Some(DocumentHash::of(&receipts.receipt_jws)),
        "the receipt is not for this purchase"
    );
    if let SignedAuthorization::Ap2(ap2) = &file.evidence.authorization {
        for (side, chain, receipt) in [
            ("checkout", &ap2.checkout, &receipts.checkout_receipt),
            ("payment", &ap2.payment, &receipts.payment_receipt),
        ] {
            ap2::receipt::open_success(
                receipt.as_deref().unwrap_or_default(),
                key,
                ChainHashes::of(&chain.text).context("the chain has no mandate")?.references,
            )
            .with_context(|| format!("the AP2 {side} receipt"))?;
        }
    }
    Ok(())
}
