//! Chains that start from a user's credential, through the library and `verify`.

use counterfoil_verify::ap2::{
    Authorization, Checkout, CredentialIssuer, Error, ErrorKind, Recipient, Verifier,
};
use counterfoil_verify::jose::{KeySet, TrustAnchors};

use crate::support::*;

fn files() -> Vec<String> {
    let files = std::fs::read_dir(repository("fixtures/wallet-vectors")).unwrap();
    files.map(|file| file.unwrap().path().to_str().unwrap().to_owned()).collect()
}

fn file(id: &str) -> String {
    files().into_iter().find(|path| path.contains(&format!("/{id}-"))).unwrap()
}

fn bank(case: &Value) -> CredentialIssuer {
    let bank = CredentialIssuer::new(list(&case["credential_types"]).iter().map(text));
    let roots = case["issuer_roots"].as_array().filter(|roots| !roots.is_empty());
    let anchors =
        roots.map(|roots| TrustAnchors::from_pem(&roots.iter().map(text).collect::<String>()).unwrap());
    bank.keys(KeySet::from_jwks(&case["issuer_jwks"]).unwrap()).anchors(anchors.unwrap_or_default())
}

fn verify(case: &Value, roots: &KeySet, banks: &[CredentialIssuer]) -> Result<Authorization, Error> {
    let checkout = Checkout::from_own_records(text(&case["checkout_jwt"])).unwrap();
    let recipient = Recipient::new(text(&case["expected_aud"]), text(&case["expected_nonce"]));
    Verifier::new(
        roots,
        &checkout,
        recipient,
        jiff::Timestamp::from_second(case["now"].as_i64().unwrap()).unwrap(),
    )
    .credential_issuers(banks)
    .verify(text(&case["checkout_chain"]), text(&case["payment_chain"]))
}

#[test]
fn every_vector_gets_its_verdict_error_and_hashes() {
    let files = files();
    let args: Vec<_> =
        ["verify", "--json", "--explain"].into_iter().chain(files.iter().map(String::as_str)).collect();
    let ran = run_in(&repository(""), &[], &args).expect(1, "");
    assert_eq!((files.len(), ran.out.lines().count()), (26, 26));
    for (file, line) in files.iter().zip(ran.out.lines()) {
        let case = read_json(file);
        let got = serde_json::from_str::<Value>(line).unwrap();
        assert_eq!(got["verdict"], case["expect"]["verdict"], "{file}: {}", got["message"]);
        assert_eq!(got["ap2_error"], case["expect"]["ap2_error"], "{file}: {}", got["message"]);
        assert_eq!(got["derived"], case["derived"], "{file}");
        assert_eq!(text(&got["explanation"]).contains("FAIL"), got["verdict"] == "refuse", "{file}");
    }
}

#[test]
fn explain_says_who_signed_and_shows_nothing_of_the_person() {
    let ran = run_in(&repository(""), &[], &["verify", "--explain", &file("w04"), &file("w05")])
        .expect(0, "accept");
    for step in [
        "credential, signed by the issuer",
        "wallet's hop, signed by the person's wallet",
        "key-binding JWT, signed by the agent",
        "hop 2, signed by the agent",
    ] {
        assert!(ran.out.contains(step), "{step}:\n{}", ran.out);
    }
    let case = read_json(file("w04"));
    let (credential, _) = text(&case["checkout_chain"]).split_once("~~").unwrap();
    let hash = counterfoil_verify::jose::Digest::of(format!("{credential}~")).to_string();
    assert!(!ran.out.contains("holder_name") && !ran.out.contains(&hash), "{}", ran.out);
}

#[test]
fn explain_shows_nothing_of_a_credential_that_is_broken() {
    let folder = tempfile::tempdir().unwrap();
    let mut case = read_json(file("w04"));
    let chain = text(&case["checkout_chain"]).to_owned();
    let (credential, hops) = chain.split_once("~~").unwrap();
    let jwt = credential.split('~').next().unwrap();
    let [header, payload, signature] = jwt.split('.').collect::<Vec<_>>()[..] else { panic!("{jwt}") };
    // ["salt","holder_name","Private"] and {"alg":"ES384"}
    let name = "WyJzYWx0IiwiaG9sZGVyX25hbWUiLCJQcml2YXRlIl0";
    let es384 = "eyJhbGciOiJFUzM4NCJ9";
    for (root, join) in [
        (format!("{es384}.{payload}.{signature}~{name}~"), "~"),
        (format!("!.{payload}.{signature}~{name}~"), "~"),
        (format!("{header}.!.{signature}~{name}~"), "~"),
        (format!("{header}.{payload}.!~{name}~"), "~"),
        (format!("{jwt}~{name}~"), ""),
    ] {
        case["checkout_chain"] = json!(format!("{root}{join}{hops}"));
        std::fs::write(folder.path().join("case.json"), case.to_string()).unwrap();
        let ran = run_in(folder.path(), &[], &["verify", "--explain", "case.json"]).expect(1, "FAIL");
        let hash = counterfoil_verify::jose::Digest::of(&root).to_string();
        assert!(!ran.out.contains("Private") && !ran.out.contains(&hash), "{root}\n{}", ran.out);
    }
}

#[test]
fn a_mandate_has_one_identity_and_a_credential_has_none() {
    let identities = |id| {
        let case = read_json(file(id));
        verify(&case, &KeySet::default(), &[bank(&case)]).unwrap().mandates().to_vec()
    };
    assert_eq!(identities("w07"), identities("w08"));
    let first = identities("w06");
    let second = identities("w10");
    assert!(first.len() == 2 && first.iter().all(|id| !second.contains(id)));
}

#[test]
fn each_kind_of_trust_is_good_for_its_own_kind_alone() {
    let untrusted =
        |outcome: Result<_, Error>| outcome.is_err_and(|error| error.kind() == ErrorKind::UntrustedIssuer);
    let wallet = read_json(file("w01"));
    let none = KeySet::default();
    assert!(untrusted(verify(&wallet, &KeySet::from_jwks(&wallet["issuer_jwks"]).unwrap(), &[])));
    let other = || bank(&wallet).named("https://other.example");
    assert!(untrusted(verify(&wallet, &none, &[other()])));
    verify(&wallet, &none, &[other(), bank(&wallet).named("https://issuer.example")]).unwrap();

    let mut ordinary = read_json(repository("fixtures/ap2-vectors/v01-two-hop.json"));
    ordinary["credential_types"] = json!(["mandate.checkout.open.1", "mandate.payment.open.1"]);
    assert!(untrusted(verify(&ordinary, &none, &[bank(&ordinary)])));
}
