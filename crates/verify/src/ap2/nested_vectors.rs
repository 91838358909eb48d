//! Tests against third-party vectors (from spck) for a UCP checkout nested in an AP2 mandate.

use serde_json::Value;

use super::chain::Chain;
use super::mandate::{Closed, ClosedCheckout, ClosedPayment};
use super::presentation::UnverifiedChain;
use super::segment::Side;
use super::{Checkout, Error};
use crate::jose::{PublicKey, encode, json};

fn read(name: &str) -> Value {
    let path =
        format!("{}/../../../shared/data/ucp/ap2-nested-vectors/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn chain<C: Closed>(side: Side, name: &str) -> Result<Chain<C>, Error> {
    let case = read(name);
    let key = PublicKey::from_jwk(&case["user_public_jwk"])?;
    let wire = case["wire"].as_str().unwrap();
    // The vectors test only the binding. Their open mandates have no `exp`, so full verification rejects them.
    assert!(
        UnverifiedChain::parse(side, wire)?
            .verify::<C>(&key, None)
            .is_err_and(|error| error.to_string().contains("an exp"))
    );
    let mut chain = UnverifiedChain::parse(side, wire)?;
    chain.check_root(&key)?;
    let chain = chain.follow(None)?;
    chain.check_audience(&["merchant"])?;
    chain.check_nonce("merchant-nonce")?;
    let signed_at = chain.closing.signed_at.unwrap();
    chain.check_times(jiff::Timestamp::from_second(signed_at).unwrap()).map(|()| chain)
}

#[test]
#[ignore = "reads reference data"]
fn each_case_behaves_as_named() {
    let merchant = PublicKey::from_jwk(&read("merchant_public_jwk")).unwrap();
    let judge = |name: &str| {
        let closed = chain::<ClosedCheckout>(Side::Checkout, &format!("nested/nested_ucp.{name}"))?.closed;
        closed.check_binding(&Checkout::from_ucp(&closed.checkout_jwt, &merchant)?)
    };
    judge("valid").unwrap();
    // This vector uses the reattached form, in which the JWT's own signature is the merchant authorization.
    judge("missing_mauth").unwrap();
    assert!(judge("hash_mismatch").unwrap_err().to_string().contains("checkout_hash is"));
    assert!(judge("tampered_terms").unwrap_err().to_string().contains("merchant_authorization"));
    chain::<ClosedCheckout>(Side::Checkout, "checkout_chain").unwrap();
    chain::<ClosedPayment>(Side::Payment, "payment_chain").unwrap();

    let mut response = json::members(read("checkout_ap2.valid"));
    let detached = response.remove("ap2").unwrap()["merchant_authorization"].as_str().unwrap().to_owned();
    let reattached =
        detached.replace("..", &format!(".{}.", encode(json::canonical(&response.into()).unwrap())));
    assert_eq!(Checkout::from_ucp(&reattached, &merchant).unwrap().id(), "chk_ap2_fixture");
}
