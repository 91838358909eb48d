//! Mandates from an independent issuer, checked through the public library alone.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use counterfoil_verify::ap2::{Checkout, Recipient, Verifier};
use counterfoil_verify::jose::{Digest, KeySet};
use jsonwebtoken::{Algorithm, EncodingKey};
use p256::pkcs8::EncodePrivateKey as _;
use sd_jwt_rs::{ClaimsForSelectiveDisclosureStrategy as Strategy, SDJWTIssuer, SDJWTSerializationFormat};
use serde_json::{Value, json};

const NOW: i64 = 1_800_000_000;

fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

#[test]
fn a_root_issued_by_sd_jwt_rs_verifies() {
    let secret = p256::SecretKey::from_slice(&[7; 32]).unwrap();
    let key = EncodingKey::from_ec_der(secret.to_pkcs8_der().unwrap().as_bytes());
    let point = secret.public_key().to_sec1_bytes();
    let jwk = json!({"kty": "EC", "crv": "P-256", "x": encode(&point[1..33]), "y": encode(&point[33..]), "kid": "k"});
    let sign = |typ: &str, payload: &str| {
        let signed =
            format!("{}.{payload}", encode(json!({"alg": "ES256", "typ": typ, "kid": "k"}).to_string()));
        format!("{signed}.{}", jsonwebtoken::crypto::sign(signed.as_bytes(), &key, Algorithm::ES256).unwrap())
    };
    // That library writes no kid, so its payload is signed again under a header that has one.
    let issue = |vct: &str, constraint: Value| {
        let content = json!({"vct": vct, "exp": NOW + 600, "cnf": {"jwk": jwk}, "constraints": [constraint]});
        let claims = json!({"delegate_payload": [content]});
        let issued = SDJWTIssuer::new(key.clone(), None)
            .issue_sd_jwt(claims, Strategy::AllLevels, None, true, SDJWTSerializationFormat::Compact)
            .unwrap();
        format!(
            "{}~{}",
            sign("dc+sd-jwt", issued.split('.').nth(1).unwrap()),
            issued.split_once('~').unwrap().1
        )
    };
    let close = |root: &str, content: Value| {
        let claims = json!({"iat": NOW, "aud": "shop", "nonce": "1", "sd_hash": Digest::of(root), "delegate_payload": [content]});
        format!("{root}~{}~", sign("kb+sd-jwt", &encode(claims.to_string())))
    };

    let merchant = json!({"id": "shop", "name": "Shop"});
    let lines = json!([{"item": {"id": "mug"}, "quantity": 1}]);
    let checkout = json!({"merchant": merchant, "currency": "EUR", "totals": [{"type": "total", "amount": 1250}], "line_items": lines});
    let jwt = sign("JWT", &encode(checkout.to_string()));
    let items = json!([{"id": "1", "quantity": 1, "acceptable_items": [{"id": "mug", "title": "Mug"}]}]);
    let what = issue("mandate.checkout.open.1", json!({"type": "checkout.line_items", "items": items}));
    let how = issue(
        "mandate.payment.open.1",
        json!({"type": "payment.reference", "conditional_transaction_id": Digest::of(&what)}),
    );
    assert!(what.matches('~').count() > 15, "every claim is its own disclosure");
    let what = close(
        &what,
        json!({"vct": "mandate.checkout.1", "checkout_jwt": jwt, "checkout_hash": Digest::of(&jwt)}),
    );
    let how = close(
        &how,
        json!({
            "vct": "mandate.payment.1", "transaction_id": Digest::of(&jwt), "payee": merchant,
            "payment_amount": {"amount": 1250, "currency": "EUR"}, "payment_instrument": {"type": "card", "id": "1"},
        }),
    );

    let issuers = KeySet::from_jwks(&json!({"keys": [jwk]})).unwrap();
    let checkout = Checkout::from_own_records(&jwt).unwrap();
    let verifier = Verifier::new(
        &issuers,
        &checkout,
        Recipient::new("shop", "1"),
        jiff::Timestamp::from_second(NOW).unwrap(),
    );
    assert_eq!(verifier.verify(&what, &how).unwrap().amount().minor(), 1250);
}
