//! The console page that shows one transaction's ledger entries, grouped by request.

use askama::Template;
use axum::response::Response;
use counterfoil_verify::ap2::Signer;
use counterfoil_verify::intent;
use counterfoil_verify::ledger::EntryType;
use counterfoil_verify::money::Money;
use serde::Deserialize as _;
use serde_json::Value;

use super::line::Line;
use super::visit::{Frame, Visit, render};
use crate::api::Site;
use crate::authorize::QUESTIONS;
use crate::model::{Code, Refusal, WalletFacts};

const MAX_ENTRIES: usize = 200;

#[derive(Template)]
#[template(path = "transaction.html")]
struct Transaction<'a> {
    site: &'a Site,
    frame: &'a Frame,
    id: &'a str,
    calls: Vec<Call>,
    is_cut: bool,
    /// The proof that this transaction is in the audit ledger, as (entry's sequence number, Merkle inclusion proof).
    /// The entry is the sale's, or the transaction's last if there was no sale.
    proven: (u64, String),
}

/// The ledger entries that one request wrote.
struct Call(Vec<Line>);

impl Call {
    /// Returns who made the call and its ids, as (label, the front page's filter for it, value).
    fn identity(&self) -> Vec<(&'static str, &'static str, &str)> {
        let Some(Line(entry)) = self.0.first() else { return Vec::new() };
        let key = entry.fact("agent_key").or_else(|| entry.facts.get("actor")?["kid"].as_str());
        let all = [
            ("Buyer", "buyer", entry.buyer()),
            ("Agent key", "agent_key", key),
            ("Issuer", "issuer", entry.fact("mandate_issuer")),
            ("Request id", "id", entry.fact("request_id")),
            ("Caller's request id", "id", entry.fact("caller_request_id")),
        ];
        all.into_iter().filter_map(|(label, filter, value)| Some((label, filter, value?))).collect()
    }

    /// Returns the result of checking this request against the buyer's spending rules (intent), as (decision,
    /// findings). Each finding is (code, meaning). `None` if no such check ran.
    fn intent(&self) -> Option<(&str, Vec<(&str, &'static str)>)> {
        let Line(entry) = self.0.first()?;
        let codes = entry.facts.get("intent_codes")?.as_array()?.iter().filter_map(Value::as_str);
        let findings = codes.map(|code| (code, intent::Code::meaning(code).unwrap_or_default()));
        Some((entry.fact("intent_decision")?, findings.collect()))
    }

    /// Returns who authorized a purchase made with a person's digital wallet, as (wallet credential type, rows). Each
    /// row is (label, signers in order): first for what to buy, then for how to pay. `None` if no wallet was used.
    fn wallet(&self) -> Option<(String, [(&'static str, String); 2])> {
        let facts = WalletFacts::deserialize(self.0.first()?.0.facts.get("wallet")?).ok()?;
        let steps = |signers: &[Signer]| {
            signers.iter().map(|signer| signer.in_words()).collect::<Vec<_>>().join(", then ")
        };
        let chains =
            [("What to buy", steps(&facts.checkout_signers)), ("How to pay", steps(&facts.payment_signers))];
        Some((facts.credential_type, chains))
    }

    fn is_confirmed(&self) -> bool {
        self.0.iter().any(|Line(entry)| entry.facts.get("intent_confirmed") == Some(&Value::Bool(true)))
    }

    /// Returns the result of each authorization check, as (question, CSS class, outcome label). Empty if the call did
    /// not reach those checks.
    fn checks(&self) -> Vec<(&'static str, &'static str, &'static str)> {
        let Some(Line(entry)) = self.0.first() else { return Vec::new() };
        let failed = entry.step();
        if failed.is_none() && !entry.is(EntryType::CheckoutAuthorized) {
            return Vec::new();
        }
        let has = |fact| {
            entry.facts.get(fact).is_some_and(|value| !matches!(value, Value::Null | Value::Bool(false)))
        };
        let outcome = |step: u64| match (step, failed) {
            (_, Some(failed)) if step == failed => ("bad", "Failed"),
            (_, Some(failed)) if step > failed => ("soft", "Not reached"),
            (4..=6, _) if has("no_mandate") => ("soft", "A person paid"),
            (4..=6, _) if matches!(entry.fact("mandate_format"), Some("platform" | "token")) => {
                ("soft", "No mandate")
            }
            (1..=3, _) if !has("actor") && failed.is_none_or(|failed| failed > 3) => ("soft", "No bearer"),
            (1..=2, _) if entry.fact("door").is_some_and(|protocol| protocol.starts_with("ucp")) => {
                ("soft", "No bearer")
            }
            (7..=8, _) if has("repeat") => ("soft", "A repeat"),
            (10, _) if !has("issuer_asked") => ("soft", "Not asked"),
            _ => ("good", "Passed"),
        };
        (1..).zip(QUESTIONS).map(|(step, question)| (question, outcome(step).0, outcome(step).1)).collect()
    }
}

impl Line {
    fn remedy(&self) -> Option<&'static str> {
        Code::ALL
            .iter()
            .map(|code| code.rule())
            .find(|rule| rule.name == self.fact("reason"))
            .map(|rule| rule.remedy)
    }

    /// Returns the most relevant facts of this ledger entry, as (label, value) pairs for display.
    fn highlights(&self) -> Vec<(&'static str, String)> {
        let names: &[_] = match &self.0 {
            entry if entry.is(EntryType::QuoteCreated) => {
                &[("Item", "item_id"), ("Quote", "quote_id"), ("Fares", "provider")]
            }
            entry if entry.is(EntryType::PaymentIntentCreated) => {
                &[("Payment", "payment_intent"), ("Rail", "rail")]
            }
            entry if entry.is(EntryType::CheckoutCompleted) => {
                &[("Order", "order_id"), ("Receipt's hash", "receipt_hash")]
            }
            _ => &[
                ("Quote", "quote_id"),
                ("Authorization", "mandate_format"),
                ("Constraint", "constraint"),
                ("Item", "item_id"),
                ("Decline", "decline_code"),
                ("At the rail", "reversal_id"),
                ("By", "operator"),
            ],
        };
        let amount = |(label, name)| {
            let currency = self.0.amount()?.currency();
            Some((label, Money::new(self.0.facts.get(name)?.as_u64()?, currency).ok()?.to_string()))
        };
        let figures = [("Limit", "limit"), ("Spent before", "spent"), ("Over by", "over_by")];
        let texts = names.iter().filter_map(|(label, name)| Some((*label, self.0.fact(name)?.into())));
        texts.chain(figures.into_iter().filter_map(amount)).collect()
    }

    fn raw(&self) -> String {
        serde_json::to_string_pretty(&self.0).unwrap_or_default()
    }
}

pub(super) async fn page(Visit { services, uri, frame, .. }: Visit) -> Result<Response, Refusal> {
    let id = uri.path().rsplit('/').next().unwrap_or_default();
    let found = services.ledger.transaction(id.into(), MAX_ENTRIES as u64);
    let (entries, proven) =
        found.await?.ok_or_else(|| Code::NotFound.because("No transaction has that correlation id."))?;
    let is_cut = entries.len() >= MAX_ENTRIES;
    let mut calls = Vec::<Call>::new();
    for entry in entries {
        let same = |call: &&mut Call| {
            call.0.iter().any(|line| line.0.fact("request_id") == entry.fact("request_id"))
        };
        match calls.iter_mut().find(same) {
            Some(call) => call.0.push(Line(entry)),
            None => calls.push(Call(vec![Line(entry)])),
        }
    }
    render(&Transaction { site: &services.site, frame: &frame, id, calls, is_cut, proven })
}
