//! Measures the time to verify one typical pair of AP2 checkout and payment mandates.

use counterfoil_verify::ap2::{Checkout, Recipient, Verifier};
use counterfoil_verify::jose::KeySet;
use jiff::Timestamp;
use serde_json::Value;

use super::{floor_over, median, micros};

pub fn ordinary() {
    let case: Value =
        serde_json::from_str(include_str!("../../fixtures/ap2-vectors/v01-two-hop.json")).unwrap();
    let text = |name: &str| case[name].as_str().unwrap();
    let issuers = KeySet::from_jwks(&case["issuer_jwks"]).unwrap();
    let checkout = Checkout::from_own_records(text("checkout_jwt")).unwrap();
    let now = Timestamp::from_second(case["now"].as_i64().unwrap()).unwrap();
    let verifier =
        Verifier::new(&issuers, &checkout, Recipient::new(text("expected_aud"), text("expected_nonce")), now);
    let verify = || drop(verifier.verify(text("checkout_chain"), text("payment_chain")).unwrap());
    let (pairs, floors): (Vec<_>, Vec<_>) =
        (0..31).map(|_| (micros(200, verify), floor_over(4, 4, 0))).unzip();
    let ratio = median(pairs.iter().zip(&floors).map(|(pair, floor)| pair / floor).collect());
    println!(
        "One pair (v01): {:.0} µs, {ratio:.2} × its 4 verifications ({:.0} µs)",
        median(pairs),
        median(floors)
    );
}
