//! Tests against output captured from two real wallets. Neither capture is a whole purchase, so each is verified only
//! as far as it goes.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::constraint::Constraint;
use super::credential::Credential;
use super::mandate::{Closed, ClosedCheckout};
use super::open::Open;
use super::presentation::UnverifiedChain;
use super::segment::{self, Place, Sealed, Segment, Side};
use crate::jose::{Digest, KeyReference, PublicKey};

fn read(name: &str) -> (Value, Timestamp) {
    let path = format!("{}/../../../shared/data/wallet-captures/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let case: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let now = Timestamp::from_second(case["now"].as_i64().unwrap()).unwrap();
    (case, now)
}

#[derive(Deserialize)]
struct ItsOwnMandate {}

impl Closed for ItsOwnMandate {
    const VCT: &str = "urn:eudi-test:business:agent-mandate:1";
}

#[test]
#[ignore = "reads reference data"]
fn a_chain_with_a_key_binding_jwt_holds_but_is_no_ap2_mandate() {
    let (case, now) = read("eudi-dev-key-binding");
    let text = |name: &str| case[name].as_str().unwrap();
    let key = PublicKey::from_jwk(&case["issuer_jwk"]).unwrap();
    // Its header names no key, since its verifier knows the issuer.
    let parse = || UnverifiedChain::parse(Side::Checkout, text("chain")).unwrap();
    let chain = parse().verify::<ItsOwnMandate>(&key, None).unwrap();
    chain.check_audience(&[text("audience")]).unwrap();
    chain.check_nonce(text("nonce")).unwrap();
    chain.check_times(now).unwrap();
    assert!(chain.check_nonce("link-1-nonce").is_err());
    assert!(
        parse()
            .verify::<ClosedCheckout>(&key, None)
            .is_err_and(|error| error.to_string().contains("the vct"))
    );
}

#[test]
#[ignore = "reads reference data"]
fn a_multipaz_answer_holds_up_to_the_agents_hop() {
    let (case, now) = read("multipaz-wallet");
    let whole = case["chain"].as_str().unwrap();
    assert!(
        UnverifiedChain::parse(Side::Checkout, whole)
            .is_err_and(|error| error.to_string().contains("exactly one"))
    );
    let (texts, _) = segment::split(whole).unwrap();
    let (jwt, disclosures) = segment::parts(texts[1]);
    let [(checkout, holder), (payment, _)] =
        [(Side::Checkout, disclosures[0]), (Side::Payment, disclosures[1])].map(|(side, disclosure)| {
            let credential = Credential::open(Sealed::parse(texts[0]).unwrap()).unwrap();
            let text = format!("{jwt}~{disclosure}~");
            // The capture has no root certificate, so the test trusts the leaf.
            let Ok(KeyReference::Certificates(path)) = credential.signer() else { panic!("it has an x5c") };
            credential.jws.verify(&path.key).unwrap();
            assert_eq!(credential.status.as_ref().unwrap().index(), 7680);
            let hop = Segment::parse(Place { side, index: 1, has_credential: true }, &text).unwrap();
            credential.link().verify_hop(&hop, true).unwrap();
            let id = credential.identify(&hop);
            let holder = credential.into_holder(&hop);
            holder.check_current(now).unwrap();
            let mandate = Open::read(hop, id, Digest::of(&text)).unwrap();
            mandate.check_bounded().unwrap();
            assert!(!mandate.constraints.iter().any(Constraint::is_unresolved));
            (mandate, holder)
        });
    assert_ne!(checkout.id, payment.id);
    assert!(
        matches!(&payment.constraints[0], Constraint::Reference(cited) if holder.content_hash.unwrap().is(cited))
    );
}
