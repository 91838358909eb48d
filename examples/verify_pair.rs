//! Verifies one AP2 pair with the library alone: `cargo run --example verify_pair [FILE]`.

use counterfoil_verify::ap2::{Checkout, Recipient, Verifier};
use counterfoil_verify::jose::{KeySet, PublicKey};
use jiff::Timestamp;
use serde_json::Value;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let case: Value = match std::env::args_os().nth(1) {
        Some(file) => serde_json::from_slice(&std::fs::read(file)?)?,
        None => serde_json::from_str(include_str!("../fixtures/ap2-vectors/v01-two-hop.json"))?,
    };
    let text = |name: &str| case[name].as_str().ok_or(format!("the file has no {name}"));

    // A seller takes these from its own records, and only the two chains from the buyer.
    let issuers = KeySet::from_jwks(&case["issuer_jwks"])?;
    let checkout = Checkout::signed_by(text("checkout_jwt")?, &PublicKey::from_jwk(&case["seller_jwk"])?)?;
    let recipient = Recipient::new(text("expected_aud")?, text("expected_nonce")?);
    let now = Timestamp::from_second(case["now"].as_i64().ok_or("the file has no now")?)?;

    let verifier = Verifier::new(&issuers, &checkout, recipient, now);
    let authorization = verifier.verify(text("checkout_chain")?, text("payment_chain")?)?;
    println!("The pair authorizes {}.", authorization.amount());
    // The verifier keeps no state. To refuse a replay, record these and give it a `history`.
    for mandate in authorization.mandates() {
        println!("It spends the mandate {mandate}.");
    }
    Ok(())
}
