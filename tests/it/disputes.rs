use crate::support::*;

fn export(shop: &Shop, sale: &Value) -> Value {
    shop.run(&["dispute", "export", text(&sale["order_id"])]).expect(0, "seal").json()
}

/// In an empty folder, so with no database.
fn verify(file: &Value, options: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("case.json"), file.to_string()).unwrap();
    run_in(folder.path(), &[], &[&["dispute", "verify", "case.json"], options].concat())
}

fn leaves(value: &Value, pointer: String, found: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            members.iter().for_each(|(name, member)| leaves(member, format!("{pointer}/{name}"), found))
        }
        Value::Array(all) => {
            all.iter().enumerate().for_each(|(index, one)| leaves(one, format!("{pointer}/{index}"), found))
        }
        _ => found.push(pointer),
    }
}

fn altered(file: &Value, pointer: &str) -> Value {
    let mut file = file.clone();
    let leaf = file.pointer_mut(pointer).unwrap();
    *leaf = match &*leaf {
        Value::String(text) if text.len() > 1 => {
            let middle = text.floor_char_boundary(text.len() / 3);
            let other = if text[middle..].starts_with('1') { '2' } else { '1' };
            json!(format!("{}{other}{}", &text[..middle], &text[middle + 1..]))
        }
        other => json!(other.as_u64().unwrap_or(0) + 1),
    };
    file
}

#[tokio::test]
async fn every_form_of_authorization_is_told_and_verifies_offline() {
    let shop = Shop::start("");
    let bundle = shop.path("bundle.json");
    for (form, words) in [
        (Form::Ap2, "signed a mandate on how to pay"),
        (Form::Jws, "buy this very quote"),
        (Form::Token, "merchant's word alone"),
    ] {
        let sale = shop
            .buy(form, json!({"/mandate/claims/sub": "<b>Ana</b>", "/values/instrument": "secret-card"}))
            .await
            .unwrap();
        let payment = text(&sale["payment_intent"]["id"]);
        shop.run(&["refund", payment, "--amount", "2.50", "--id", "a"]).expect(0, "refunded");
        let file = export(&shop, &sale);
        verify(&file, &[])
            .expect(0, words)
            .expect(0, "EUR 2.50 was refunded")
            .expect(0, "comes from this file");

        std::fs::write(&bundle, shop.get("/.well-known/spiffe-bundle.json").await.to_string()).unwrap();
        verify(&file, &["--bundle", bundle.to_str().unwrap()]).expect(0, "that you pinned");
        let page = shop
            .run(&["dispute", "export", payment, "--format", "html"])
            .expect(0, "EUR 2.50 was refunded")
            .out;
        assert!(!page.contains("<b>") && !page.contains("secret-card") && !page.contains("eyJ"));
    }
    let other = Shop::start("");
    let sale = shop.buy(Form::Ap2, json!({})).await.unwrap();
    std::fs::write(&bundle, other.get("/.well-known/spiffe-bundle.json").await.to_string()).unwrap();
    verify(&export(&shop, &sale), &["--bundle", bundle.to_str().unwrap()])
        .expect(1, "not in the trust bundle");
    verify(&json!({}), &[]).expect(2, "dispute export");
}

#[tokio::test]
async fn no_part_of_a_dispute_file_can_be_changed() {
    let shop = Shop::start("");
    let sale = shop.buy(Form::Ap2, json!({})).await.unwrap();
    shop.run(&["refund", text(&sale["order_id"])]).expect(0, "refunded");
    let file = export(&shop, &sale);
    let mut pointers = Vec::new();
    leaves(&file, String::new(), &mut pointers);
    assert!(pointers.len() > 100);
    // The seller has the keys, so it can seal what it changed. Every signed part must fail even then.
    let key = read_key(&shop.path("data/keys"), "instance").unwrap();
    let sealed_again = |mut file: Value| {
        file.as_object_mut().unwrap().remove("seal");
        let claims = json!({"iat": jiff::Timestamp::now().as_second(), "sha256": canonical_hash(&file)});
        file["seal"] = json!(key.token("dispute+jwt", &claims).unwrap());
        file
    };
    verify(&sealed_again(file.clone()), &[]).expect(0, "verifies");
    for pointer in pointers {
        let is_signed = ["/evidence", "/receipts", "/entries"].iter().any(|part| pointer.starts_with(part));
        let changed =
            if is_signed { sealed_again(altered(&file, &pointer)) } else { altered(&file, &pointer) };
        assert_ne!(verify(&changed, &[]).status, 0, "{pointer}");
    }
    let mut no_refund = file.clone();
    no_refund["entries"].as_array_mut().unwrap().pop();
    verify(&no_refund, &[]).expect(1, "changed, added or removed");
}

#[tokio::test]
async fn a_rotated_key_leaves_quotes_receipts_and_entries_good() {
    let shop = Shop::start("");
    let before = shop.buy(Form::Ap2, json!({})).await.unwrap();
    let in_flight = shop.quote().await;
    let kid = shop.run(&["keys", "rotate", "--json"]).json()["kid"].clone();
    eventually("the seller takes up the key", async || {
        shop.get("/.well-known/spiffe-svid.json").await["instance_id"] == kid
    })
    .await;
    let after = shop.call(&shop.draft().request(Form::Ap2, &in_flight).unwrap()).await.unwrap();
    assert!(after["evidence"]["signer"]["kid"] == kid && before["evidence"]["signer"]["kid"] != kid);
    for sale in [&before, &after] {
        shop.client.signer_of(sale).await.unwrap();
        verify(&export(&shop, sale), &[]).expect(0, "verifies");
    }
    assert_eq!(shop.entries("type=key.rotated").await.len(), 1);
    shop.run(&["ledger", "verify", "--url", &shop.client.url]).expect(0, "entries verify");
}

#[tokio::test]
async fn erasing_leaves_the_ledger_whole_and_the_mandate_spent() {
    let mut shop = Shop::start("[evidence]\nretain_days = 30");
    let quote = shop.quote().await;
    let held = shop.draft().authorize(Form::Ap2, &quote).unwrap();
    let request = shop.draft().present(&held, &quote).unwrap();
    let sale = shop.call(&request).await.unwrap();
    let chain = text(&request.input["mandate_ap2"]["payment"]);
    let order = text(&sale["order_id"]);
    let trace = &chain.rsplit('.').next().unwrap()[..20];
    let packed = shop.packed("evidence").remove(0);
    let is_on_disk = |shop: &Shop| packed.chunks_exact(64).any(|piece| shop.files_have(piece));
    assert!(shop.postgres_url().is_some() || is_on_disk(&shop));
    let old = shop.buy(Form::Jws, json!({})).await.unwrap();
    let recent = shop.buy(Form::Jws, json!({})).await.unwrap();
    assert!(shop.store_has(trace));
    shop.run(&["erase", order]).expect(0, "is erased");
    assert!(!shop.store_has(trace) && !is_on_disk(&shop));
    shop.run(&["erase", order]).expect(0, "erased already");
    shop.run(&["dispute", "export", order]).expect(2, "has been erased");
    assert_eq!(
        code(&shop.call(&shop.draft().present(&held, &shop.quote().await).unwrap()).await),
        "mandate_consumed"
    );

    let month = 31 * 86_400_000_i64;
    let quote = text(&old["checkout"]["quote_id"]);
    shop.sql(&format!("UPDATE attempts SET at = at - {month} WHERE quote_id = '{quote}'")).unwrap();
    shop.restart();
    eventually("old evidence goes", async || shop.entries("type=evidence.erased").await.len() == 2).await;
    shop.run(&["dispute", "export", text(&old["order_id"])]).expect(2, "has been erased");
    export(&shop, &recent);
    shop.run(&["ledger", "verify"]).expect(0, "entries verify");
}
