//! Benchmarks the AP2 verifier on one core, with a typical mandate pair and with the costliest that its limits allow.

#![allow(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

mod meter;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use counterfoil::internals::SigningKey;
use counterfoil_verify::ap2::{Checkout, Recipient, Verifier};
use counterfoil_verify::jose::Digest;
use jiff::Timestamp;
use serde_json::{Value, json};

use meter::{median, micros};

fn main() {
    meter::pair::ordinary();
    let everything: Vec<_> = (0..500).map(|id| json!({"id": id.to_string(), "title": ""})).collect();
    let items = |acceptable: &[Value]| json!({"type": "checkout.line_items", "items": [{"id": "", "quantity": 500, "acceptable_items": acceptable}]});
    let intent = json!({"type": "counterfoil.intent", "intent": {"intent_id": "", "purpose": "", "version": 1, "maximum_amount": 9}});
    worst("intents", &items(&everything), &intent, true);
    // An unknown constraint does not stop the verifier from evaluating all the others.
    worst("line items that cannot be filled", &json!({"type": "unknown"}), &items(&everything[..2]), false);
}

/// Times the verification of a pair that is at every limit: two chains of 8 hops and 256 disclosures, whose mandates
/// have 64 constraints each, for a checkout of 500 lines.
fn worst(name: &str, first: &Value, filler: &Value, is_accepted: bool) {
    let key = SigningKey::generate().unwrap();
    let now = Timestamp::now();
    let merchant = json!({"id": "shop", "name": ""});
    let jwk = json!(key.public());
    let lines: Vec<_> = (0..500).map(|id| json!({"item": {"id": id.to_string()}, "quantity": 1})).collect();
    let checkout = json!({"merchant": merchant, "currency": "EUR", "totals": [{"type": "total", "amount": 500}], "line_items": lines});
    let jwt = key.token("JWT", &checkout).unwrap();
    let chain = |side: &str, first: &Value, closed: Value| {
        let mut segments = Vec::<String>::new();
        for hop in 0..=8 {
            let constraints: Vec<_> = [first].into_iter().chain([filler; 63]).collect();
            let open = json!({"vct": format!("mandate.{side}.open.1"), "exp": now.as_second() + 600, "cnf": {"jwk": jwk}, "constraints": constraints});
            let disclose =
                |number| URL_SAFE_NO_PAD.encode(json!(["salt", format!("{number}"), 0]).to_string());
            let disclosures: Vec<_> = (0..if hop < 8 { 32 } else { 0 }).map(disclose).collect();
            let claims = json!({
                "iat": now.as_second(), "aud": "shop", "nonce": "1", "sd_hash": segments.last().map(Digest::of),
                "_sd": disclosures.iter().map(Digest::of).collect::<Vec<_>>(), "delegate_payload": [if hop < 8 { &open } else { &closed }],
            });
            let jwt = key.token(if hop < 8 { "kb+sd-jwt+kb" } else { "kb+sd-jwt" }, &claims).unwrap();
            segments.push([jwt].into_iter().chain(disclosures).map(|part| part + "~").collect());
        }
        (Digest::of(&segments[0]), segments.join("~"))
    };
    let (root, what) = chain(
        "checkout",
        first,
        json!({"vct": "mandate.checkout.1", "checkout_jwt": jwt, "checkout_hash": Digest::of(&jwt)}),
    );
    let (_, how) = chain(
        "payment",
        &json!({"type": "payment.reference", "conditional_transaction_id": root}),
        json!({
            "vct": "mandate.payment.1", "transaction_id": Digest::of(&jwt), "payee": merchant,
            "payment_amount": {"amount": 500, "currency": "EUR"}, "payment_instrument": {"type": "card", "id": "1"},
        }),
    );

    let issuers = [key.public().clone()].into_iter().collect();
    let checkout = Checkout::from_own_records(&jwt).unwrap();
    let verifier = Verifier::new(&issuers, &checkout, Recipient::new("shop", "1"), now);
    let verify = || match verifier.verify(&what, &how) {
        Ok(_) => assert!(is_accepted),
        Err(error) => assert!(!is_accepted && error.code() == "unresolved_constraint", "{error}"),
    };
    let time = median((0..9).map(|_| micros(3, verify)).collect());
    println!("At every limit, full of {name} ({} KiB): {:.1} ms", (what.len() + how.len()) >> 10, time / 1e3);
}
