//! `counterfoil verify`, on the things that a buyer's developer has at hand.

use std::io::Write as _;
use std::process::{Command, Stdio};

use crate::support::*;

/// Makes a purchase, and saves its body, envelope, reply and quote in the seller's folder.
async fn saved_purchase(form: Form, changes: Value) -> Shop {
    let shop = Shop::start("");
    let quote = shop.quote().await;
    let call = changed(&shop.draft(), changes).request(form, &quote).unwrap();
    let (Ok(reply) | Err(reply)) = shop.call(&call).await;
    let files = [
        ("body", format!("{:#}", call.input)),
        ("envelope", format!("Authorization: Bearer {}\n", call.bearer.unwrap())),
        ("reply", reply.to_string()),
        ("quote", format!("\"{}\"\r\n", quote.jws)),
        ("other-quote", shop.quote().await.jws),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(shop.path(name), text).unwrap());
    shop
}

fn verify(shop: &Shop, arguments: &str) -> Ran {
    shop.run(&["verify", "--explain"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
}

#[tokio::test]
async fn each_part_of_a_purchase_verifies_under_the_folders_keys() {
    for (form, check) in [(Form::Ap2, "ok    payment.amount_range"), (Form::Jws, "ok    max_amount")] {
        let shop = saved_purchase(form, json!({})).await;
        verify(&shop, "body --quote quote --with envelope")
            .expect(0, check)
            .expect(0, "ok    operation and input_hash");
        verify(&shop, "body --quote other-quote --quote quote").expect(0, "earlier use was not checked");
        verify(&shop, "body --quote other-quote").expect(1, "FAIL  the call's body names it");
        verify(&shop, "body --quote quote --aud https://other.test").expect(1, "FAIL  aud");
        verify(&shop, "body --quote quote --at 2020-01-01T00:00:00Z").expect(1, "FAIL  times of the");
        verify(&shop, "body --quote quote --issuer-keys sandbox/buyer.jwks.json")
            .expect(1, "no trusted key has the kid");
        verify(&shop, "envelope").expect(2, "add --with FILE for the body");
        verify(&shop, "quote other-quote").expect(0, "signed a quote for EUR");
        verify(&shop, "reply --quote quote").expect(0, "signed a receipt for EUR");
        verify(&shop, "reply --quote other-quote").expect(1, "the receipt is for another purchase");

        let body = read_json(shop.path("body"));
        if let Some(token) = body["mandate_jws"].as_str() {
            verify(&shop, &format!("{token} --quote quote"))
                .expect(0, "It buys only in a call whose envelope");
            verify(&shop, token).expect(2, "add --quote FILE");
            verify(&shop, "reply --quote quote --with body").expect(2, "verify the two separately");
        } else {
            verify(&shop, "body").expect(0, "the mandates authorize");
            verify(&shop, "reply --quote quote --with body")
                .expect(0, "matched to their receipts, and not verified");
            let receipt = text(&read_json(shop.path("reply"))["ap2"]["payment_receipt"]).to_owned();
            verify(&shop, &format!("{receipt} --with body")).expect(0, "ok    it reports success");
        }
    }
}

#[tokio::test]
async fn every_fault_is_shown_at_once() {
    let changes =
        json!({"/values/cap": 1, "/mandate/claims/aud": "other", "/envelope/claims/exp": "$now+900"});
    let shop = saved_purchase(Form::Jws, changes).await;
    let ran = verify(&shop, "body --quote quote --with envelope").expect(1, "refuse");
    let failed: Vec<_> = ran.out.lines().filter_map(|line| line.strip_prefix("  FAIL  ")).collect();
    assert_eq!(failed, ["jti and times", "aud", "max_amount"]);
}

#[tokio::test]
async fn without_keys_nothing_is_accepted_and_the_flags_to_add_are_named() {
    for form in [Form::Ap2, Form::Jws] {
        let shop = saved_purchase(form, json!({"/payment_root/forged": true, "/mandate/forged": true})).await;
        let elsewhere = tempfile::tempdir().unwrap();
        let [body, quote, keys] = ["body", "quote", "sandbox/authority.jwks.json"]
            .map(|name| shop.path(name).display().to_string());
        let run = |more: &[&str]| {
            run_in(elsewhere.path(), &[], &[&["verify", "--json", &body, "--quote", &quote], more].concat())
        };
        let ran = run(&[]).expect(2, "add --issuer-keys FILE, and --url URL or --seller-keys FILE");
        assert_eq!((&ran.json()["verdict"], &ran.json()["amount"]), (&json!("refuse"), &Value::Null));
        run(&["--url", &shop.client.url, "--issuer-keys", &keys]).expect(1, "signature does not verify");
    }
}

#[test]
fn standard_input_is_read_like_a_file_and_given_keys_replace_a_vectors_own() {
    let vector = repository("fixtures/ap2-vectors/v01-two-hop.json");
    let case = read_json(&vector);
    let utf16: Vec<_> = format!("\u{feff}{case:#}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut command = Command::new(env!("CARGO_BIN_EXE_counterfoil"));
    let mut child =
        command.args(["verify", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&utf16).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stdout.starts_with(b"-: accept"));

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("keys"), json!({"keys": [case["seller_jwk"]]}).to_string()).unwrap();
    run_in(folder.path(), &[], &["verify", vector.to_str().unwrap(), "--issuer-keys", "keys"])
        .expect(1, "no trusted key");
    for (contents, why) in [
        ("", "it is empty"),
        ("{}", "nothing that can be verified"),
        (text(&case["payment_chain"]), "give both"),
    ] {
        std::fs::write(folder.path().join("input"), contents).unwrap();
        run_in(folder.path(), &[], &["verify", "input"]).expect(2, why);
    }
}

#[tokio::test]
async fn the_shape_of_a_file_turns_no_check_off() {
    let shop = saved_purchase(Form::Ap2, json!({})).await;
    let (body, reply, quote) =
        (read_json(shop.path("body")), read_json(shop.path("reply")), read_json(shop.path("quote")));
    let (pair, junk) = (&body["mandate_ap2"], json!({"checkout": "junk", "payment": "junk"}));
    for (file, status) in [
        (json!({"receipt_jws": reply["receipt_jws"], "quote_jws": quote, "mandate_ap2": junk}), 2),
        (json!({"mandate_ap2": junk, "input": {"quote_jws": quote}}), 2),
        (json!({"mandate_ap2": {"checkout": "junk"}, "quote_jws": quote}), 2),
        (json!({"mandate_jws": 1, "quote_jws": quote}), 2),
        (json!({"mandate_ap2": pair, "quote_id": "other", "quote_jws": quote}), 1),
        (json!({"mandate_ap2": pair, "currency": "USD"}), 1),
        (json!({"input": body}), 0),
    ] {
        std::fs::write(shop.path("file"), file.to_string()).unwrap();
        verify(&shop, "file").expect(status, "");
    }
    std::fs::write(shop.path("file"), shop.run(&["dispute", "export", text(&reply["order_id"])]).out)
        .unwrap();
    verify(&shop, "file --issuer-keys sandbox/authority.jwks.json").expect(0, "accept");
    verify(&shop, "file --issuer-keys sandbox/buyer.jwks.json").expect(1, "the issuer's keys that you gave");
    let history = shop.get("/.well-known/key-history.json").await;
    std::fs::write(shop.path("seller"), history.to_string()).unwrap();
    let review =
        |issuer| shop.run(&["dispute", "verify", "file", "--seller-keys", "seller", "--issuer-keys", issuer]);
    review("sandbox/authority.jwks.json").expect(0, "that you pinned").expect(0, "keys that you gave");
    review("sandbox/buyer.jwks.json").expect(1, "not signed with the issuer's keys");
    shop.run(&["ledger", "list", "--quote-id", text(&reply["order_id"])]).expect(0, "checkout.completed");
    shop.run(&["ledger", "show", "--order", "1001"]).expect(0, "checkout.completed");
    verify(&shop, "sandbox/buyer.jwks.json").expect(2, "this file holds keys");
    let vectors =
        std::fs::read_dir(repository("fixtures/wallet-vectors")).unwrap().map(|entry| entry.unwrap());
    let with_roots =
        vectors.map(|entry| entry.path()).find(|path| path.to_string_lossy().contains("/w02")).unwrap();
    let path = with_roots.to_str().unwrap();
    shop.run(&["verify", path]).expect(0, "keys came from the file itself");
    shop.run(&["verify", path, "--issuer-keys", "sandbox/authority.jwks.json"]).expect(1, "refuse");
}

#[tokio::test]
async fn a_plain_mandate_cannot_claim_an_issuers_root_certificate() {
    let shop = saved_purchase(Form::Jws, json!({})).await;
    let mut file: Value = shop.run(&["dispute", "export", "1001"]).out.parse().unwrap();
    let vectors =
        std::fs::read_dir(repository("fixtures/wallet-vectors")).unwrap().map(|entry| entry.unwrap().path());
    let with_roots =
        read_json(vectors.into_iter().find(|path| path.to_string_lossy().contains("/w02")).unwrap());
    let root: String =
        text(&with_roots["issuer_roots"][0]).lines().filter(|line| !line.starts_with('-')).collect();
    file["evidence"]["authorization"]["mandate"]["anchor"] = root.into();
    std::fs::write(shop.path("file"), file.to_string()).unwrap();
    shop.run(&["dispute", "verify", "file"]).expect(1, "only an AP2 chain can have");
}
