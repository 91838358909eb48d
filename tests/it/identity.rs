use std::os::unix::fs::PermissionsExt as _;

use p256::ecdsa::signature::Verifier as _;
use p256::ecdsa::{Signature, VerifyingKey};
use p256::pkcs8::DecodePrivateKey as _;

use crate::support::*;

fn p256_key(jwk: &Value) -> VerifyingKey {
    VerifyingKey::from_sec1_bytes(&[vec![4], decode(text(&jwk["x"])), decode(text(&jwk["y"]))].concat())
        .unwrap()
}

#[tokio::test]
async fn p256_verifies_every_kind_of_signature() {
    let shop = Shop::start("");
    let document = shop.get("/.well-known/spiffe-svid.json").await;
    let bundle = shop.get("/.well-known/spiffe-bundle.json").await;
    let verify = |key: &VerifyingKey, message: &str, signature: &str| {
        key.verify(message.as_bytes(), &Signature::from_slice(&decode(signature)).unwrap()).unwrap();
    };
    let (signed, signature) = text(&document["svid"]).rsplit_once('.').unwrap();
    verify(&p256_key(&bundle["keys"][0]), signed, signature);
    let svid = claims(&document["svid"]);
    assert_eq!(
        svid["sub"],
        format!("spiffe://127.0.0.1/merchant/demo-travel-seller/{}", text(&document["instance_id"]))
    );
    assert_eq!(svid["aud"], json!([format!("{}/ledger", shop.client.url)]));

    let instance = p256_key(&svid["cnf"]["jwk"]);
    let reply = shop.buy(Form::Ap2, json!({})).await.unwrap();
    for jws in [
        &json!(shop.quote().await.jws),
        &reply["receipt_jws"],
        &reply["ap2"]["checkout_receipt"],
        &reply["ap2"]["payment_receipt"],
    ] {
        let (signed, signature) = text(jws).rsplit_once('.').unwrap();
        verify(&instance, signed, signature);
    }
    shop.entries("")
        .await
        .iter()
        .for_each(|entry| verify(&instance, text(&entry["hash"]), text(&entry["signature"])));
    assert_eq!(list(&shop.get("/.well-known/jwks.json").await["keys"]).len(), 2);

    let file = p256::SecretKey::from_pkcs8_pem(
        &std::fs::read_to_string(shop.path("data/keys/instance.pem")).unwrap(),
    )
    .unwrap();
    assert_eq!(VerifyingKey::from(file.public_key()), instance);
}

#[test]
fn signatures_are_randomised() {
    let key = SigningKey::generate().unwrap();
    assert_ne!(key.sign(b"same").unwrap(), key.sign(b"same").unwrap());
}

#[test]
fn keys_are_private_and_pinned_by_the_store() {
    let mut shop = Shop::prepare("").on_sqlite().started();
    for file in [
        "keys/trust-domain.pem",
        "keys/operator.pem",
        "keys/checkpoint.pem",
        "keys/instance.pem",
        "counterfoil.db",
    ] {
        assert_eq!(
            shop.path("data").join(file).metadata().unwrap().permissions().mode() & 0o777,
            0o600,
            "{file}"
        );
    }
    shop.kill();
    std::fs::remove_file(shop.path("data/keys/operator.pem")).unwrap();
    shop.run(&["serve"]).expect(2, "operator key that this database was started with");
}
