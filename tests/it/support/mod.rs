mod database;
mod excess;
mod offline;
mod platform;
mod proxy;
mod shop;
mod stub;

use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
pub use counterfoil::internals::*;
pub use database::fresh_postgres;
pub use excess::allow_many_connections;
pub use offline::Offline;
pub use platform::{PRODUCTS, cart, outcome, paying_with};
pub use proxy::Proxy;
pub use serde_json::{Value, json};
pub use shop::{Ran, Shop, run_in};
pub use stub::Stub;

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn reference_path(path: &str) -> PathBuf {
    repository("../shared/data").join(path)
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn reference(path: &str) -> Value {
    read_json(reference_path(path))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not an array"))
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn decode(text: &str) -> Vec<u8> {
    URL_SAFE_NO_PAD.decode(text).unwrap()
}

pub fn claims(jws: &Value) -> Value {
    serde_json::from_slice(&decode(text(jws).split('.').nth(1).unwrap())).unwrap()
}

pub fn future_day() -> String {
    (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * 40)).to_string()[..10].into()
}

/// "ok", or the refusal's code.
pub fn code(answer: &Answer) -> &str {
    answer.as_ref().map_or_else(|refusal| text(&refusal["error"]["code"]), |_| "ok")
}

/// The draft with each pointer of `changes` set.
pub fn changed<'a>(draft: &Draft<'a>, changes: Value) -> Draft<'a> {
    draft.changed(changes.as_object().unwrap()).unwrap()
}

pub fn assert_valid(schema: &Value, instance: &Value) {
    let validator = jsonschema::validator_for(schema).unwrap();
    let errors: Vec<_> =
        validator.iter_errors(instance).map(|error| format!("{}: {error}", error.instance_path())).collect();
    assert!(errors.is_empty(), "{errors:#?}");
}

/// Waits for something that a background task brings about.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..1200 {
        if holds().await {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    panic!("never happened: {what}");
}

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2026);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

/// The SHA-256 of a value's RFC 8785 form, in hexadecimal.
pub fn canonical_hash(value: &Value) -> String {
    use sha2::Digest as _;
    hex::encode(sha2::Sha256::digest(serde_json_canonicalizer::to_vec(value).unwrap()))
}
