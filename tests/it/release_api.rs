//! A program written against release 0.1's library. It names each public item with its type, so most breaks stop it compiling.

#![allow(clippy::type_complexity, reason = "the types are the test")]

use std::fmt::{Debug, Display};
use std::hash::Hash;

use counterfoil::ap2::{
    self, Authorization, Checkout, MandateId, QuoteHash, Recipient, References, Usage, Verifier,
};
use counterfoil::intent::{self, Action, Code, Decision, Evaluation, Intent};
use counterfoil::jose::{self, Digest, KeySet, PublicKey};
use counterfoil::ledger::{self, Audit, Auditor, EntryHash, Examined};
use counterfoil::money::{Currency, Money, MoneyError};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

macro_rules! implements {
    ($($type:ty),+: $($bounds:tt)+) => {{
        fn check<T: $($bounds)+>() {}
        $(check::<$type>();)+
    }};
}

fn traits() {
    implements!(ap2::Error, intent::Error, jose::Error, ledger::Finding, MoneyError: std::error::Error + Clone + Eq + Send + Sync);
    implements!(Digest, QuoteHash, EntryHash, Currency: Copy + Debug + Display + Eq + Hash + Serialize + DeserializeOwned + TryFrom<String>);
    implements!(Digest, QuoteHash, EntryHash: Into<String>);
    implements!(MandateId: Clone + Debug + Display + Ord + Hash + Serialize + DeserializeOwned);
    implements!(Money: Copy + Debug + Display + Eq + Serialize + DeserializeOwned);
    implements!(Currency: std::str::FromStr<Err = MoneyError> + Into<&'static str>);
    implements!(Usage: Copy + Debug + Default + Eq + Serialize + DeserializeOwned);
    implements!(References, ap2::ErrorKind: Copy + Debug + Eq);
    implements!(Verifier<'static>, Recipient<'static>: Copy);
    implements!(Checkout, Authorization, Action, Intent, Audit, KeySet, PublicKey: Clone + Debug + Send + Sync);
    implements!(PublicKey: Eq + Serialize + DeserializeOwned + TryFrom<Value> + Into<Value>);
    implements!(KeySet: Default + DeserializeOwned + TryFrom<Value> + FromIterator<PublicKey>);
    implements!(Decision: Copy + Debug + Display + Ord + Serialize + Into<&'static str>);
    implements!(Code: Copy + Debug + Display + Eq + Serialize);
    implements!(Evaluation, intent::Finding: Clone + Debug + Eq + Serialize);
    implements!(Audit: Serialize);
    implements!(Auditor, Examined: Send + Sync);
    implements!(ap2::Error, intent::Error: From<jose::Error>);
}

fn mandates<'a>(_: &'a ()) {
    let _: [fn(&str, &PublicKey) -> Result<Checkout, ap2::Error>; 2] =
        [Checkout::signed_by, Checkout::from_ucp];
    let _: fn(&str) -> Result<Checkout, ap2::Error> = Checkout::from_own_records;
    let _ = |it: &Checkout| -> (Digest, QuoteHash, Money) { (it.hash(), it.quote_hash(), it.total()) };
    let _: fn(&'a str, &'a str) -> Recipient<'a> = Recipient::new;
    let _: fn(&'a KeySet, &'a Checkout, Recipient<'a>, Timestamp) -> Verifier<'a> = Verifier::new;
    let _: fn(Verifier<'a>, Recipient<'a>) -> Verifier<'a> = Verifier::payment_recipient;
    let _: [fn(Verifier<'a>, &'a str) -> Verifier<'a>; 2] = [Verifier::seller_id, Verifier::category];
    let _: fn(Verifier<'a>, &'a dyn Fn(&MandateId) -> Option<Usage>) -> Verifier<'a> = Verifier::history;
    let _: fn(&Verifier<'a>, &str, &str) -> Result<Authorization, ap2::Error> = Verifier::verify;
    let _ = |it: &'a Authorization| -> (Money, &[MandateId], Option<Digest>, [References; 2]) {
        (
            it.amount(),
            it.mandates(),
            it.open_checkout_hash(),
            [it.checkout_references(), it.payment_references()],
        )
    };
    let _ = |it: References| -> [Digest; 2] { [it.spec, it.sdk] };
    let _ = |it: Usage| -> Usage { Usage::new(it.total_uses, it.total_amount, it.last_used_at) };
    let _: fn(u64, u64, Option<Timestamp>) -> Usage = Usage::new;
    let _: fn(&MandateId) -> &str = MandateId::as_str;
    let _ = |it: &ap2::Error| -> (ap2::ErrorKind, &'static str) { (it.kind(), it.code()) };
    use ap2::ErrorKind::*;
    let _ = [
        Unsound,
        UntrustedIssuer,
        WrongAudience,
        WrongNonce,
        WrongPurchase,
        Expired,
        NotYetValid,
        AmountAboveCap,
    ];
    let _ = [ConstraintViolated, ConstraintUnresolved, Spent, BudgetExhausted, RecurrenceExceeded];
}

fn intents() {
    let _: fn(&Value) -> Result<Intent, intent::Error> = Intent::from_json;
    let _: fn(&Value) -> Result<Action, intent::Error> = Action::from_json;
    let _: fn(&Intent, &Action) -> Evaluation = Intent::evaluate;
    let _ = |it: Evaluation| -> (Decision, Vec<intent::Finding>) { (it.decision, it.findings) };
    let _ = |it: intent::Finding| -> (Code, Decision, String) { (it.code, it.decision, it.message) };
    let _ =
        |(Decision::Allow | Decision::AllowWithMonitoring | Decision::StepUp | Decision::Block): Decision| ();
    let _: fn(Code) -> &'static str = Code::as_str;
    use Code::*;
    let _ =
        [ActionNotAllowed, AmountAboveIntentCeiling, AmountInconsistent, CurrencyMismatch, CategoryMismatch];
    let _ =
        [IntentExpired, MerchantNotAllowed, CounterpartyNotAllowed, SettlementAddressMismatch, RetryFarming];
    let _ = [
        CounterpartyRiskExceeded,
        ConstraintViolated,
        ChargeExceedsQuote,
        ChargeExceedsListed,
        SkuNotAllowed,
    ];
    let _ = [
        NotRefundable,
        ConfirmationRequired,
        ServiceDowngrade,
        FeeNotAccepted,
        UndisclosedFee,
        EvidenceMissing,
    ];
    let _ = [ToleranceNotDeclared, PriorAttemptUnresolved, PriceDiscrimination, ChargeExceedsExpected];
    let _ = [UnusualAgentBehavior, DeliveryUnverified];
}

fn keys_and_money() {
    let _: fn(&Value) -> Result<PublicKey, jose::Error> = PublicKey::from_jwk;
    let _: fn(&PublicKey) -> Digest = PublicKey::thumbprint;
    let _: fn(&Value) -> Result<KeySet, jose::Error> = KeySet::from_jwks;
    let _: for<'a> fn(&'a KeySet, &str) -> Option<&'a PublicKey> = KeySet::get;
    let _: [Digest; 2] = [Digest::of("text"), Digest::of([0_u8])];
    let _: Result<Money, MoneyError> =
        "EUR".parse().and_then(|currency| Money::new(Money::MAX_MINOR, currency));
    let _ = |it: Money| -> (u64, Currency, Option<Money>, bool) {
        (it.minor(), it.currency(), it.checked_add(it), it.is_within(it))
    };
    let _ = |it: Currency| -> (&'static str, u32) { (it.code(), it.exponent()) };
    let _ = [MoneyError::UnknownCurrency(String::new()), MoneyError::OutOfRange];
}

#[test]
fn it_still_compiles_and_audits_what_that_release_exported() {
    let _ = (traits, mandates, intents, keys_and_money);
    let read = |name| {
        std::fs::read_to_string(format!("{}/fixtures/releases/0.1/{name}", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    };
    let (export, bundle): (_, Value) = (read("export.jsonl"), read("bundle.json").parse().unwrap());
    let (first, entries) = export.split_once('\n').unwrap();
    let mut auditor: Auditor =
        Auditor::new(first, Some(&bundle)).unwrap().since(&read("checkpoint")).unwrap();
    let expected: u64 = auditor.expected_entries();
    for line in entries.lines() {
        let examined: Examined = auditor.examine(line);
        auditor.accept(examined).unwrap();
    }
    let audit: Audit = auditor.finish().unwrap();
    let (head, _, keys): (Option<EntryHash>, String, Vec<String>) =
        (audit.head, audit.root, audit.trust_domain_keys);
    assert_eq!((audit.entries, head.is_some(), keys.len()), (expected, true, 1));

    let cut_short: ledger::Finding = Auditor::new(first, None).unwrap().quick().finish().unwrap_err();
    let (_, problem): (Option<u64>, String) = (cut_short.seq, cut_short.problem);
    assert!(problem.contains("checkpoint"), "{problem}");
}
