//! The bodies of the fuzz targets. Each returns whether its input was accepted, so that a test can check the seeds.

#![allow(clippy::unwrap_used, reason = "a fuzz target reports by panicking")]

use std::sync::LazyLock;

use counterfoil_verify::ap2::{ChainHashes, Checkout, CredentialIssuer, Recipient, Verifier};
use counterfoil_verify::jose::{self, Digest, KeySet, TrustAnchors, VerifierKey, json};
use counterfoil_verify::ledger::checkpoint::{self, Checkpoint};
use counterfoil_verify::ledger::merkle::Node;
use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use serde::Deserialize as _;
use serde_json::json;

use crate::api::common::input;
use crate::api::flights::CheckoutRequest;
use crate::api::ucp::signature;
use crate::api::{Documents, Placeholders};
use crate::backend::catalog;
use crate::model::{Call, Code};
use crate::products::{ProductFilter, Query};
use crate::testkit::{Draft, Form, Held, Quote, Wallet};
use crate::util::clock::Clock;

static WALLET: LazyLock<Wallet> = LazyLock::new(|| Wallet::unknown().unwrap());
static QUOTE: LazyLock<Quote> = LazyLock::new(|| {
    let checkout = json!({
        "id": "1", "merchant": {"id": "shop", "name": "Shop"}, "currency": "EUR",
        "totals": [{"type": "total", "amount": 18950}], "line_items": [{"item": {"id": "flight"}, "quantity": 1}],
    });
    Quote::unchecked("https://shop.test", &WALLET.stranger.token("JWT", &checkout).unwrap()).unwrap()
});

static BANKS: LazyLock<[CredentialIssuer; 1]> = LazyLock::new(|| {
    let vector = json::parse(include_bytes!("../fixtures/wallet-vectors/w05-autonomous.json")).unwrap();
    let anchors = TrustAnchors::from_pem(vector["issuer_roots"][0].as_str().unwrap()).unwrap();
    let keys = [WALLET.authority.public().clone()].into_iter().collect();
    [CredentialIssuer::new(["card", "com.emvco.dpc", "urn:emvco:dpc:card:1"]).keys(keys).anchors(anchors)]
});

/// Fuzzes the AP2 chain verifier, and returns whether it accepted the input.
///
/// A fuzzer cannot forge a signature or a digest, so two kinds of input are signed for it: a JSON object of changes to
/// `fixtures/purchase.json`, and lines of a payload and its disclosures, in which `#1` is the next line's digest. Any
/// other input is verified unchanged, as a chain.
pub fn chain(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let drafted = |changes| {
        let draft = Draft::new(&WALLET).changed(&changes).ok()?;
        let Held::Roots(roots) = draft.authorize(Form::Ap2, &QUOTE).ok()? else { return None };
        draft.close(&roots, &QUOTE).ok()
    };
    let [checkout_chain, payment_chain] = match json::parse_object(bytes).ok().and_then(drafted) {
        Some(chains) => chains,
        None if text.starts_with('{') => [(); 2].map(|()| disclosed(&text)),
        None => [(); 2].map(|()| text.to_string()),
    };
    let issuers: KeySet = [WALLET.authority.public().clone()].into_iter().collect();
    let checkout = Checkout::from_own_records(&QUOTE.jws).unwrap();
    let verifier =
        Verifier::new(&issuers, &checkout, Recipient::new("https://shop.test", "1"), Timestamp::now());
    ChainHashes::of(&checkout_chain);
    let verifier = verifier.credential_issuers(&*BANKS).history(&|_| Some(Default::default()));
    let verdict = verifier.verify(&checkout_chain, &payment_chain);
    assert!(verdict.is_err() || !verifier.explain(&checkout_chain, &payment_chain).contains("\n  FAIL"));
    verdict.is_ok()
}

fn disclosed(text: &str) -> String {
    let mut parts = Vec::<String>::new();
    for line in text.lines().take(10).collect::<Vec<_>>().into_iter().rev() {
        let fill =
            |line: String, (number, part)| line.replace(&format!("#{number}"), &Digest::of(part).to_string());
        let filled = (1..).zip(&parts).fold(line.to_owned(), fill);
        parts.insert(0, jose::encode(filled));
    }
    let signed = format!(
        "{}.{}",
        jose::encode(json!({"alg": "ES256", "kid": WALLET.authority.kid()}).to_string()),
        parts[0]
    );
    parts[0] = format!("{signed}.{}", jose::encode(WALLET.authority.sign(signed.as_bytes()).unwrap()));
    parts.join("~") + "~"
}

/// Fuzzes the flight checkout's request body, and returns whether it passed the schema. Any JSON that parses must have
/// one canonical form, and any body that passes the schema must deserialize.
pub fn checkout_body(bytes: &[u8]) -> bool {
    static DOCUMENTS: LazyLock<Documents> = LazyLock::new(|| {
        let with = Placeholders {
            public_url: "http://127.0.0.1:8787",
            merchant_id: "demo-travel-seller",
            merchant_name: "Demo",
            currency: Currency::EUR,
        };
        Documents::new(&with, true).unwrap()
    });
    let Ok(input) = input::read_json(bytes, 0) else { return false };
    let canonical = json::canonical(&input).unwrap();
    assert_eq!(canonical, serde_json_canonicalizer::to_vec(&input).unwrap());
    assert_eq!(json::canonical(&json::parse(&canonical).unwrap()).unwrap(), canonical);
    let mut call = Call::internal(&Clock::system(), "create_checkout", "fuzz");
    let is_valid =
        input::validate(&input, &DOCUMENTS.checkout_input, Code::CheckoutInvalid, &mut call).is_ok();
    assert!(!is_valid || CheckoutRequest::deserialize(&input).is_ok());
    is_valid
}

/// Fuzzes HTTP message signature verification with header lines, a blank line and a body. No input may verify, because
/// the key is freshly generated. Returns whether the signature value was the only thing wrong.
pub fn message_signature(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (head, body) = text.split_once("\n\n").unwrap_or((&text, ""));
    let header = |(name, value): (&str, &str)| {
        Some((name.parse::<reqwest::header::HeaderName>().ok()?, value.parse().ok()?))
    };
    let headers = head.lines().filter_map(|line| header(line.split_once(':')?)).collect();
    let url = "https://shop.test/ucp?a=1".parse().unwrap();
    let keys = [("k".into(), Some(WALLET.buyer.public().clone()))];
    let request = signature::Request { method: "POST", url: &url, headers: &headers, body: body.as_bytes() };
    request.verify(&keys, Timestamp::now()).unwrap_err() == signature::Fault::Invalid("it does not verify")
}

/// Fuzzes checkpoint and proof parsing with a verifier key on the first line, then a checkpoint or a proof. Returns
/// whether the checkpoint verifies.
pub fn signed_note(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (key, rest) = text.split_once('\n').unwrap_or_default();
    let keys = Vec::from_iter(VerifierKey::parse(key));
    assert!(checkpoint::check_proof(rest, Node::leaf(b"in no ledger"), 0, &keys).is_err());
    Checkpoint::open(
        rest.strip_prefix("c2sp").and_then(|proof| proof.split_once("\n\n")).map_or(rest, |(_, note)| note),
        &keys,
    )
    .is_ok()
}

/// Fuzzes witness policies with a policy, a blank line and a signed note, and returns whether the note meets the
/// policy. No note may meet a quorum without a witness's signature.
pub fn policy(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (policy, note) = text.split_once("\n\n").unwrap_or((&text, ""));
    let Ok(policy) = counterfoil_verify::ledger::Policy::parse(policy) else { return false };
    let met = policy.check(note, &[], note.lines().next().unwrap_or_default(), 1 << 40);
    met.inspect(|met| assert!(met.at.is_none() || !met.witnesses.is_empty())).is_ok()
}

/// Fuzzes the price parser, and returns whether the input is a price in any of four currencies. A parsed price must
/// survive being printed and parsed again.
pub fn price(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let read =
        ["EUR", "USD", "JPY", "KWD"].map(|code| catalog::price::parse(&text, code.parse().unwrap()).ok());
    for price in read.iter().flatten() {
        assert_eq!(catalog::price::parse(&price.to_string(), price.currency()), Ok(*price));
    }
    read.iter().any(Option::is_some)
}

/// Fuzzes the catalog reader in all its formats, and returns whether every row was valid. A catalog that loads must
/// have unique ids and prices above zero, and must be searchable.
pub fn catalog(bytes: &[u8]) -> bool {
    let rules = catalog::ReadingRules {
        currency: Currency::EUR,
        columns: catalog::ColumnNames::new(&Default::default(), &["shipping".into()]).unwrap(),
        timezone: jiff::tz::TimeZone::UTC,
        inventory: None,
        weight_unit: None,
        date_order: None,
    };
    let text = String::from_utf8_lossy(bytes);
    let now = Timestamp::UNIX_EPOCH;
    catalog::stated_currency(&text);
    let Ok(read) = catalog::Catalog::default().followed_by(&text, now, &rules) else { return false };
    for listing in read.listings.all() {
        let variant = listing.at(now);
        assert!(std::ptr::eq(read.listings.get(&variant.id).unwrap(), listing));
        assert!(
            variant.price.minor() > 0
                && variant.list_price.is_none_or(|list| list.minor() > variant.price.minor())
        );
        assert!(!variant.title().is_empty() && read.reading(listing.stock_id()).is_some());
    }
    let filter = ProductFilter { prices: 0..=u64::MAX, categories: Vec::new() };
    let query = Query {
        language: "de".into(),
        words: text.lines().next_back().unwrap_or_default().into(),
        filter,
        offset: 0,
        limit: 3,
    };
    assert!(read.listings.search(&query, now).1 <= read.listings.products());
    read.findings.bad_rows == 0
}

/// Fuzzes the reader of WooCommerce's tax rates, with its postal code patterns, and returns whether the file is valid.
pub fn tax_rates(bytes: &[u8]) -> bool {
    catalog::fuzz_rate_file(&String::from_utf8_lossy(bytes))
}

/// Fuzzes the reader of prices in a search's words, and returns whether it found one.
pub fn price_words(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let found = crate::products::find_price(&text, Currency::EUR);
    found.inspect(|found| assert!(found.rest.is_empty() || found.rest != text.to_lowercase())).is_some()
}

/// Checks that each target accepts exactly its seeds named `valid…`. A fuzzer explores nothing if its target rejects
/// every seed at the first check.
#[test]
fn each_fuzz_target_accepts_its_valid_seeds() {
    let targets = [
        ("chain", chain as fn(&[u8]) -> bool),
        ("checkout_body", checkout_body),
        ("message_signature", message_signature),
        ("signed_note", signed_note),
        ("policy", policy),
        ("price", price),
        ("catalog", catalog),
        ("tax_rates", tax_rates),
        ("price_words", price_words),
    ];
    for (name, target) in targets {
        for seed in std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(".fuzz/seeds")
            .join(name)
            .read_dir()
            .unwrap()
            .map(Result::unwrap)
        {
            let is_valid = seed.file_name().to_str().unwrap().starts_with("valid");
            assert_eq!(target(&std::fs::read(seed.path()).unwrap()), is_valid, "{seed:?}");
        }
    }
}
