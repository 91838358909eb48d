//! Our tokens, read by `jsonwebtoken` with keys from `p256`; and a buyer that signs with only those two.

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use p256::pkcs8::{DecodePrivateKey as _, EncodePrivateKey as _};
use sha2::{Digest as _, Sha256};

use crate::support::*;

fn digest(bytes: impl AsRef<[u8]>) -> String {
    encode(Sha256::digest(bytes))
}

fn public_key(jwk: &Value) -> p256::PublicKey {
    p256::PublicKey::from_sec1_bytes(&[vec![4], decode(text(&jwk["x"])), decode(text(&jwk["y"]))].concat())
        .unwrap()
}

/// The claims of a token that verifies under that key, and under no other.
fn open(token: &str, key: &p256::PublicKey) -> Value {
    let mut validation = Validation::new(Algorithm::ES256);
    validation.required_spec_claims.clear();
    validation.validate_aud = false;
    let under = |key: &p256::PublicKey| {
        jsonwebtoken::decode::<Value>(token, &DecodingKey::from_ec_der(&key.to_sec1_bytes()), &validation)
    };
    assert!(under(&Signer::new(9).0.public_key()).is_err());
    under(key).unwrap().claims
}

struct Signer(p256::SecretKey);

impl Signer {
    fn new(seed: u8) -> Self {
        Self(p256::SecretKey::from_slice(&[seed; 32]).unwrap())
    }

    fn jwk(&self) -> Value {
        let point = self.0.public_key().to_sec1_bytes();
        json!({"kty": "EC", "crv": "P-256", "x": encode(&point[1..33]), "y": encode(&point[33..]), "kid": "k"})
    }

    fn sign(&self, typ: &str, claims: &Value) -> String {
        let header = Header { typ: Some(typ.into()), kid: Some("k".into()), ..Header::new(Algorithm::ES256) };
        jsonwebtoken::encode(
            &header,
            claims,
            &EncodingKey::from_ec_der(self.0.to_pkcs8_der().unwrap().as_bytes()),
        )
        .unwrap()
    }

    fn segment(&self, typ: &str, mut claims: Value, mandate: Value) -> String {
        let disclosure = encode(json!([uuid::Uuid::new_v4(), mandate]).to_string());
        claims["delegate_payload"] = json!([{"...": digest(&disclosure)}]);
        format!("{}~{disclosure}~", self.sign(typ, &claims))
    }
}

/// Every JWT's own times have a fraction, as a clock in floating point gives them.
async fn buy(shop: &Shop, with_ap2: bool, instrument: &str, cap: u64) -> Answer {
    let authority = Signer::new(1);
    let agent = Signer::new(2);
    let url = &shop.client.url;
    let quote = shop.quote().await;
    let offer = claims(&json!(quote.jws));
    let second = jiff::Timestamp::now().as_second();
    let iat = second as f64 + 0.25;
    let exp = second as f64 + 300.25;
    let cnf = json!({"jwk": agent.jwk()});
    let instrument = json!({"type": "card", "id": instrument});
    let jti = uuid::Uuid::new_v4();
    let mut input = json!({"quote_id": offer["id"], "merchant_id": offer["merchant_id"], "currency": "EUR"});
    if with_ap2 {
        let root = |vct: &str, constraints: Value| {
            authority.segment(
                "example+sd-jwt",
                json!({"iat": iat, "exp": exp}),
                json!({"vct": vct, "cnf": cnf, "constraints": constraints}),
            )
        };
        let close = |root: &str, mandate: Value| {
            let claims = json!({"iat": iat, "aud": url, "nonce": offer["id"], "sd_hash": digest(root)});
            format!("{root}~{}", agent.segment("kb+sd-jwt", claims, mandate))
        };
        let items = json!([{"id": "1", "quantity": 1, "acceptable_items": [{"id": offer["line_items"][0]["item"]["id"], "title": "It"}]}]);
        let what = root("mandate.checkout.open.1", json!([{"type": "checkout.line_items", "items": items}]));
        let limits = json!([
            {"type": "payment.reference", "conditional_transaction_id": digest(&what)},
            {"type": "payment.amount_range", "currency": "EUR", "max": cap},
        ]);
        let payment = json!({
            "vct": "mandate.payment.1", "transaction_id": digest(&quote.jws), "payee": offer["merchant"],
            "payment_amount": {"amount": offer["total"], "currency": "EUR"}, "payment_instrument": instrument,
        });
        input["mandate_ap2"] = json!({
            "checkout": close(&what, json!({"vct": "mandate.checkout.1", "checkout_jwt": quote.jws, "checkout_hash": digest(&quote.jws)})),
            "payment": close(&root("mandate.payment.open.1", limits), payment),
        });
    } else {
        let mandate = json!({
            "iss": "https://authority.test", "aud": url, "jti": jti, "iat": iat, "exp": exp, "stage": "cart", "cnf": cnf,
            "quote_hash": hex::encode(Sha256::digest(decode(quote.jws.split('.').nth(1).unwrap()))), "currency": "EUR", "max_amount": cap,
        });
        input["mandate_jws"] = authority.sign("mandate+jwt", &mandate).into();
    }
    let envelope = json!({
        "iss": "spiffe://buyer.test/agent", "aud": url, "iat": iat, "exp": exp, "jti": jti, "operation": "create_checkout",
        "input_hash": digest(serde_json_canonicalizer::to_vec(&input).unwrap()),
    });
    shop.call(&Request {
        operation: "create_checkout",
        input,
        bearer: Some(agent.sign("request+jwt", &envelope)),
    })
    .await
}

#[tokio::test]
async fn such_a_buyer_buys_and_verifies_every_token_that_we_issue() {
    let (shop, platform) = Shop::prepare_with_catalog(
        "[[authorities]]\nissuer = 'https://authority.test'\njwks_file = '1.json'\nrevocation = 'none'\n[[buyers]]\ndomain = 'buyer.test'\njwks_file = '2.json'",
    );
    for seed in [1, 2] {
        std::fs::write(
            shop.path(&format!("{seed}.json")),
            json!({"keys": [Signer::new(seed).jwk()]}).to_string(),
        )
        .unwrap();
    }
    let mut shop = shop.started();
    shop.offer_ap2();

    let bundle = shop.get("/.well-known/spiffe-bundle.json").await;
    let svid = shop.get("/.well-known/spiffe-svid.json").await;
    let instance = public_key(&open(text(&svid["svid"]), &public_key(&bundle["keys"][0]))["cnf"]["jwk"]);
    buy(&shop, false, "card", 1 << 30).await.unwrap();
    let sale = buy(&shop, true, "card", 1 << 30).await.unwrap();
    let refused = buy(&shop, true, "card", 1).await.unwrap_err();
    let declined = buy(&shop, true, "sim_decline", 1 << 30).await.unwrap_err();
    let order = claims(&sale["receipt_jws"]);
    let dispute = shop.run(&["dispute", "export", text(&order["jti"])]).json();
    let mut checkout = shop.open_checkout(&platform, &cart("mug", 1)).await;
    let ap2 = checkout.as_object_mut().unwrap().remove("ap2").unwrap();
    let body = encode(serde_json_canonicalizer::to_vec(&checkout).unwrap());
    let reattached = json!(text(&ap2["merchant_authorization"]).replace("..", &format!(".{body}.")));
    for token in [
        &dispute["evidence"]["quote_jws"],
        &sale["receipt_jws"],
        &sale["ap2"]["checkout_receipt"],
        &sale["ap2"]["payment_receipt"],
        &refused["error"]["checkout_receipt"],
        &declined["error"]["payment_receipt"],
        &dispute["seal"],
        &ap2["checkout_jwt"],
        &reattached,
    ] {
        assert_eq!(open(text(token), &instance), claims(token));
    }

    let pem = std::fs::read_to_string(shop.path("data/keys/operator.pem")).unwrap();
    let token = shop.run(&["token", "--subject", "tester", "--max-amount", "100"]).out;
    assert_eq!(
        open(token.trim(), &p256::SecretKey::from_pkcs8_pem(&pem).unwrap().public_key())["sub"],
        "tester"
    );
}

#[tokio::test]
async fn a_time_inside_a_mandate_stays_an_integer() {
    let shop = Shop::start("");
    for pointer in ["/checkout_root/content/exp", "/payment_root/content/iat", "/payment_hop/content/iat"] {
        let answer =
            shop.buy(Form::Ap2, json!({pointer: jiff::Timestamp::now().as_second() as f64 + 0.5})).await;
        assert_eq!(code(&answer), "mandate_invalid", "{pointer}");
    }
    let exp = jiff::Timestamp::now().as_second() as f64 + 600.5;
    assert_eq!(code(&shop.buy(Form::Token, json!({"/token/claims/exp": exp})).await), "ok");
    assert_eq!(code(&shop.buy(Form::Token, json!({"/token/claims/exp": 1e300})).await), "token_invalid");
}
