//! Mandates that other software minted.

use counterfoil_verify::ap2::{Checkout, Recipient, Verifier};
use counterfoil_verify::jose::KeySet;

use crate::support::*;

fn vector(id: &str) -> String {
    vectors().into_iter().find(|path| path.contains(&format!("/{id}"))).unwrap()
}

fn vectors() -> Vec<String> {
    let files =
        std::fs::read_dir(repository("fixtures/ap2-vectors")).unwrap().map(|file| file.unwrap().path());
    files.map(|path| path.to_str().unwrap().to_owned()).filter(|path| path.ends_with(".json")).collect()
}

#[test]
fn every_vector_gets_its_verdict_error_and_hashes() {
    let files = vectors();
    let args: Vec<_> =
        ["verify", "--json", "--explain"].into_iter().chain(files.iter().map(String::as_str)).collect();
    let ran = run_in(&repository(""), &[], &args).expect(1, "");
    assert_eq!((files.len(), ran.out.lines().count()), (84, 84));
    for (file, line) in files.iter().zip(ran.out.lines()) {
        let case = read_json(file);
        let got = serde_json::from_str::<Value>(line).unwrap();
        assert_eq!(got["verdict"], case["expect"]["verdict"], "{file}: {}", got["message"]);
        assert_eq!(got["ap2_error"], case["expect"]["ap2_error"], "{file}: {}", got["message"]);
        assert_eq!(got["derived"], case["derived"], "{file}");
        if let Some(explanation) = got["explanation"].as_str() {
            assert_eq!(explanation.contains("FAIL"), got["verdict"] == "refuse", "{file}:\n{explanation}");
        }
    }
}

#[test]
fn explain_shows_hops_disclosures_and_constraints() {
    let ran = run_in(&repository(""), &[], &["verify", "--explain", &vector("v03")]).expect(0, "accept");
    for fragment in
        ["payment chain, hop 2", "disclosure 1", "hands on to the key", "ok    payment.amount_range"]
    {
        assert!(ran.out.contains(fragment), "{fragment}:\n{}", ran.out);
    }
    run_in(&repository(""), &[], &["verify", "--explain", &vector("x57")])
        .expect(1, "FAIL  checkout.line_items");
    run_in(&repository(""), &[], &["verify", "Cargo.toml"]).expect(2, "Cargo.toml");
}

#[test]
fn a_re_spelled_pair_has_the_same_identity() {
    let identity = |id| {
        let case = read_json(vector(id));
        let issuers = KeySet::from_jwks(&case["issuer_jwks"]).unwrap();
        let checkout = Checkout::from_own_records(text(&case["checkout_jwt"])).unwrap();
        let recipient = Recipient::new(text(&case["expected_aud"]), text(&case["expected_nonce"]));
        let verifier = Verifier::new(&issuers, &checkout, recipient, now_of(&case));
        verifier
            .verify(text(&case["checkout_chain"]), text(&case["payment_chain"]))
            .unwrap()
            .mandates()
            .to_vec()
    };
    assert_eq!(identity("v01"), identity("v22"));
    assert_ne!(identity("v01"), identity("v02"));
}

fn now_of(case: &Value) -> jiff::Timestamp {
    jiff::Timestamp::from_second(case["now"].as_i64().unwrap()).unwrap()
}

#[test]
#[ignore = "needs the reference data"]
fn the_specifications_own_chains_verify() {
    let case = reference("ap2-schemas/spec-examples.json");
    let issuers = KeySet::from_jwks(&case["issuer_jwks"]).unwrap();
    let checkout = Checkout::from_own_records(text(&case["checkout_jwt"])).unwrap();
    let recipient =
        |side: &str| Recipient::new(text(&case[side]["expected_aud"]), text(&case[side]["expected_nonce"]));
    let authorization = Verifier::new(&issuers, &checkout, recipient("checkout"), now_of(&case))
        .payment_recipient(recipient("payment"))
        .verify(text(&case["checkout"]["chain"]), text(&case["payment"]["chain"]))
        .unwrap();
    assert_eq!(checkout.hash().to_string(), case["checkout_hash"]);
    assert_eq!(authorization.checkout_references().spec.to_string(), case["checkout"]["receipt_reference"]);
    assert_eq!(authorization.payment_references().spec.to_string(), case["payment"]["receipt_reference"]);
}
