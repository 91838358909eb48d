//! Repeats a purchase's verification, as of the moment when it was made.

use anyhow::{Context as _, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::{Account, Contents, Proven, SEAL_TYPE};
use crate::ap2::{self, Checkout, Outline};
use crate::id::DocumentHash;
use crate::jose::json::{self, canonical};
use crate::jose::{Jws, PublicKey, Validity};
use crate::ledger::{Entry, EntryType, Signers, checkpoint};
use crate::seller::Refusal;
use crate::seller::intents::Judgement;
use crate::seller::mandate::{Evidence, Mandate};

/// A file whose every part holds.
pub(super) struct Reviewed<'a> {
    pub file: &'a Contents,
    pub signers: &'a Signers,
    pub seller_url: &'a str,
    pub checkout: &'a Checkout,
    pub mandate: &'a dyn Mandate,
    pub intent: Option<Judgement>,
    pub authorized: &'a Entry,
    pub completed: &'a Entry,
    pub sealed_at: i64,
    pub is_pinned: bool,
}

/// Without a `pinned_bundle`, the file's own is believed.
pub(crate) fn review(
    mut file: Value,
    pinned_bundle: Option<&Value>,
    now: jiff::Timestamp,
) -> anyhow::Result<Account> {
    let seal = file.as_object_mut().and_then(|file| file.remove("seal")).unwrap_or_default();
    let contents: Contents = json::typed(&file)?;
    let signers = Signers::verify(pinned_bundle.unwrap_or(&contents.bundle), &contents.signers)?;
    for Proven { entry, proof } in &contents.entries {
        signers.check(entry, true).map_err(|why| anyhow!("entry {}: {why}", entry.seq))?;
        checkpoint::check_proof(proof, entry.leaf(), entry.seq.wrapping_sub(1), &signers.checkpoint_keys)
            .map_err(|why| anyhow!("the proof of entry {}: {why}", entry.seq))?;
    }
    let (authorized, completed) =
        (contents.one(EntryType::CheckoutAuthorized)?, contents.one(EntryType::CheckoutCompleted)?);
    ensure!(
        contents.entries.iter().all(|proven| proven.entry.fact("quote_id") == authorized.fact("quote_id"))
            && contents.entries.is_sorted_by(|a, b| a.entry.seq < b.entry.seq)
            && completed.fact("attempt_id") == authorized.fact("attempt_id"),
        "the entries are not those of one purchase, each once and in order"
    );

    let checkout = contents.checkout(&signers, authorized).context("the quote")?;
    let seller_url = signers
        .seller_url(&authorized.signer, authorized.at.parse::<jiff::Timestamp>()?.as_second())
        .context("the SVID names no seller")?;
    let (mandate, intent) =
        contents.mandate(&checkout, seller_url, authorized).context("the authorization")?;
    ensure!(
        authorized.facts.get("evidence_hash")
            == Some(&json!(DocumentHash::of(canonical(&file["evidence"])?))),
        "the evidence is not what entry {} recorded at the time of purchase",
        authorized.seq
    );
    contents.check_receipts(&signers, &checkout, completed)?;

    let seal = open(seal.as_str().unwrap_or_default(), SEAL_TYPE, &signers).context("the seal")?.0;
    ensure!(
        seal["sha256"] == json!(DocumentHash::of(canonical(&file)?)),
        "the file is not as the seller sealed it, so a part was changed, added or removed"
    );
    let sealed_at = seal["iat"].as_i64().unwrap_or_default();
    Validity { iat: Some(sealed_at), ..Validity::default() }
        .check(now)
        .map_err(|untimely| anyhow!("the seal {untimely}"))?;
    Account::of(&Reviewed {
        file: &contents,
        signers: &signers,
        checkout: &checkout,
        mandate: &*mandate,
        intent,
        sealed_at,
        is_pinned: pinned_bundle.is_some(),
        seller_url,
        authorized,
        completed,
    })
}

/// The claims of a token that an instance signed while its SVID held, and that instance's key.
fn open<'a>(token: &str, typ: &str, signers: &'a Signers) -> anyhow::Result<(Value, &'a PublicKey)> {
    let jws = Jws::parse(token)?;
    let issued_at = jws.claims()?.get("iat").and_then(Value::as_i64).context("it has no iat")?;
    let key =
        jws.kid().and_then(|kid| signers.key_at(kid, issued_at)).context("no SVID vouches for its signer")?;
    Ok((Jws::open(token, typ, key)?.into(), key))
}

impl Contents {
    fn one(&self, kind: EntryType) -> anyhow::Result<&Entry> {
        let mut found = self.entries.iter().map(|proven| &proven.entry).filter(|entry| entry.is(kind));
        match (found.next(), found.next()) {
            (Some(entry), None) => Ok(entry),
            _ => bail!("the file must have exactly one {} entry", kind.as_str()),
        }
    }

    fn checkout(&self, signers: &Signers, authorized: &Entry) -> anyhow::Result<Checkout> {
        let (jws, at) = (&self.evidence.quote_jws, self.evidence.checked_at);
        let key = Jws::parse(jws)?.kid().and_then(|kid| signers.key_at(kid, at.as_second()));
        let checkout = Checkout::signed_by(jws, key.context("no SVID vouches for its signer")?)?;
        checkout.check_current(at)?;
        ensure!(
            authorized.facts.get("quote_hash") == Some(&json!(checkout.quote_hash()))
                && authorized.amount() == Some(checkout.total()),
            "it is not the one that entry {} names",
            authorized.seq
        );
        Ok(checkout)
    }

    /// Checks 5 to 9.
    fn mandate(
        &self,
        checkout: &Checkout,
        seller_url: &str,
        authorized: &Entry,
    ) -> anyhow::Result<(Box<dyn Mandate>, Option<Judgement>)> {
        let (at, refused) = (self.evidence.checked_at, |refusal: Refusal| anyhow!(refusal.message));
        let mandate = self.evidence.authorization.reopen().map_err(refused)?;
        mandate
            .check_audience(&[seller_url, checkout.merchant_id().unwrap_or(seller_url)])
            .map_err(refused)?;
        let caller = authorized.facts.get("actor").and_then(|actor| actor["kid"].as_str());
        if let Some((holder, caller)) =
            mandate.holder().zip(caller).filter(|_| authorized.fact("operation") == Some("create_checkout"))
        {
            ensure!(holder.is(caller), "it was for the key {holder}, and the call was signed by another");
        }
        mandate.check_binding(checkout).and_then(|()| mandate.check_terms(checkout, at)).map_err(refused)?;
        let intent = Judgement::of(&*mandate, checkout, &self.evidence.merchant, at).map_err(refused)?;
        intent.iter().try_for_each(Judgement::check).map_err(refused)?;
        let reserved_at = authorized.at.parse()?;
        for allowance in mandate.allowances() {
            let usage = self.evidence.earlier_usage.iter().find(|(id, _)| *id == allowance.id);
            let (_, usage) = usage.context("its earlier use is not stated")?;
            allowance
                .limits
                .iter()
                .try_for_each(|limit| limit.check(usage, checkout.total(), reserved_at))?;
        }
        Ok((mandate, intent))
    }

    fn check_receipts(
        &self,
        signers: &Signers,
        checkout: &Checkout,
        completed: &Entry,
    ) -> anyhow::Result<()> {
        let (receipt, key) =
            open(&self.receipts.receipt_jws, "receipt+jwt", signers).context("the receipt")?;
        let payment = self.one(EntryType::PaymentIntentCreated)?;
        let stated =
            ["quote_hash", "amount", "currency", "payment_intent", "audit_hash"].map(|name| &receipt[name]);
        let total = checkout.total();
        ensure!(
            json!(stated)
                == json!([
                    checkout.quote_hash(),
                    total.minor(),
                    total.currency(),
                    payment.fact("payment_intent"),
                    payment.hash
                ])
                && completed.facts.get("receipt_hash")
                    == Some(&json!(DocumentHash::of(&self.receipts.receipt_jws))),
            "the receipt is not for this purchase"
        );
        if let Evidence::Ap2 { checkout, payment } = &self.evidence.authorization {
            for (side, chain, receipt) in [
                ("checkout", checkout, &self.receipts.checkout_receipt),
                ("payment", payment, &self.receipts.payment_receipt),
            ] {
                ap2::receipt::open_success(
                    receipt.as_deref().unwrap_or_default(),
                    key,
                    Outline::of(&chain.text).references,
                )
                .with_context(|| format!("the AP2 {side} receipt"))?;
            }
        }
        Ok(())
    }
}
