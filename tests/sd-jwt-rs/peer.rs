//! The verdict of sd-jwt-rs on each segment: a JSON line in, and null or its refusal out.

use std::error::Error;

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use sd_jwt_rs::{SDJWTSerializationFormat, SDJWTVerifier};
use serde_json::{Map, Value};

/// That library wants `iss` and `exp` and refuses `aud`, so it would turn every hop away unread. Its own JWT
/// library therefore checks the signature, and it gets the same claims under another, without those three faults.
fn verify(segment: &str, jwk: &Value) -> Result<(), Box<dyn Error>> {
    let (jwt, disclosures) = segment.split_once('~').ok_or("no tilde")?;
    let mut validation = Validation::new(Algorithm::ES256);
    validation.validate_aud = false;
    validation.validate_nbf = true;
    validation.required_spec_claims.clear();
    let key = DecodingKey::from_jwk(&serde_json::from_value(jwk.clone())?)?;
    let mut claims: Map<String, Value> = jsonwebtoken::decode(jwt, &key, &validation)?.claims;
    claims.remove("aud");
    claims.entry("iss").or_insert("peer".into());
    claims.entry("exp").or_insert(u32::MAX.into());
    let again = jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(b"peer"))?;
    let resolve = Box::new(|_: &str, _: &Header| DecodingKey::from_secret(b"peer"));
    SDJWTVerifier::new(
        format!("{again}~{disclosures}"),
        resolve,
        None,
        None,
        SDJWTSerializationFormat::Compact,
    )?;
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    std::panic::set_hook(Box::new(|_| {}));
    for line in std::io::stdin().lines() {
        let case: Value = serde_json::from_str(&line?)?;
        let segment = case["segment"].as_str().ok_or("no segment")?;
        let outcome =
            std::panic::catch_unwind(|| verify(segment, &case["jwk"]).err().map(|error| error.to_string()));
        println!("{}", Value::from(outcome.unwrap_or_else(|_| Some("it panicked".into()))));
    }
    Ok(())
}
