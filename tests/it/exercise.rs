use crate::support::*;

fn results(args: &[&str]) -> Vec<Value> {
    let ran = run_in(&std::env::temp_dir(), &[], &[&["exercise", "--json"], args].concat());
    let lines: Vec<Value> = ran.out.lines().map(|line| line.parse().unwrap()).collect();
    let others: Vec<_> = lines.iter().filter(|line| line["result"] != "passed").collect();
    assert!(ran.status == 0 && others.is_empty(), "{others:#?}{}", ran.err);
    lines.iter().map(|line| json!([line["id"], line["form"], line["got"]])).collect()
}

#[test]
fn every_door_gives_the_same_codes_with_and_without_the_tag() {
    let rest = results(&[]);
    assert!(rest.len() > 100);
    for args in [&["--door", "mcp"][..], &["--door", "a2a"], &["--untagged"]] {
        assert_eq!(results(args), rest, "{args:?}");
    }
}

#[test]
fn every_code_of_every_check_has_a_vector_for_each_form() {
    let vectors = read_json(repository("fixtures/exercise-vectors.json"));
    let applies = |code: &str, step: u64, form: &str| match code {
        "token_invalid" => form == "token",
        "mandate_quote_mismatch" | "constraint_unresolved" | "recurrence_exceeded" => form == "ap2",
        "budget_exhausted" => form != "jws",
        "constraint_violated"
        | "confirmation_required"
        | "envelope_invalid"
        | "keys_unavailable"
        | "mandate_expired"
        | "mandate_not_yet_valid" => form != "token",
        _ => form != "token" || ![5, 6, 10].contains(&step),
    };
    // Only the UCP door gives these, and its own tests provoke them.
    let ucp = "signature_missing api_key_invalid key_not_found algorithm_unsupported digest_mismatch mandate_required \
        merchant_authorization_missing merchant_authorization_invalid price_changed checkout_incomplete checkout_closed out_of_stock";
    let is_ucp = |code: &str, step| {
        ucp.split_whitespace().any(|name| name == code) || (code, step) == ("instrument_not_accepted", 4)
    };
    for rule in list(&read_json(repository("contracts/reason-codes.json"))["codes"]) {
        for step in list(&rule["steps"])
            .iter()
            .filter_map(Value::as_u64)
            .filter(|step| !is_ucp(text(&rule["code"]), *step))
        {
            for form in
                ["ap2", "jws", "token"].into_iter().filter(|form| applies(text(&rule["code"]), step, form))
            {
                let covers = |vector: &Value| {
                    vector["expect"] == json!({"code": rule["code"], "step": step})
                        && list(&vector["forms"]).contains(&json!(form))
                };
                assert!(
                    list(&vectors).iter().any(covers),
                    "{} at step {step} has no {form} vector",
                    rule["code"]
                );
            }
        }
    }
}

#[test]
fn a_remote_seller_is_exercised_as_far_as_it_can_be() {
    // This seller has not revoked the sandbox's third key, so the vector for that must fail.
    let shop = Shop::start("[ledger]\naccess = 'operator'");
    let ran = shop.run(&["exercise", "--url", &shop.client.url]).expect(1, "2 failed");
    assert!(ran.out.contains("skipped: it needs a seller that is configured for it"));
    assert!(
        ran.out.lines().filter(|line| line.contains("failed:")).all(|line| line.contains("A revoked key"))
    );
    shop.run(&["exercise", "--url", &shop.client.url, "A-01"]).expect(0, "3 passed");
    shop.run(&["exercise", "Z-99"]).expect(2, "no vector Z-99");
}

#[test]
fn a_shop_is_exercised_through_its_ucp_door() {
    let shop = Shop::prepare_with_catalog("[fares]\nsource = 'none'").0.started();
    let ran = shop.run(&["exercise", "--json", "--url", &shop.client.url]);
    let lines: Vec<Value> = ran.out.lines().map(|line| line.parse().unwrap()).collect();
    let with = |result: &str| lines.iter().filter(|line| line["result"] == result).collect::<Vec<_>>();
    // As above, this seller has not revoked the sandbox's third key.
    let failed = with("failed");
    assert!(
        failed.iter().all(|line| text(&line["title"]).contains("A revoked key")),
        "{failed:#?}{}",
        ran.err
    );
    assert!(
        with("passed").len() >= 20 && lines.iter().all(|line| line["door"] == "ucp"),
        "{}{}",
        ran.out,
        ran.err
    );
    assert!(!shop.run(&["orders", "list"]).expect(0, "exercise").out.contains("to_ship"));
    shop.run(&["report"]).expect(0, "No money moved");
}

fn new_shop() -> Shop {
    let mut shop = Shop::prepare("");
    std::fs::remove_file(shop.path("counterfoil.toml")).unwrap();
    std::fs::remove_dir_all(shop.path("sandbox")).unwrap();
    shop.run(&["init", "--shop", "--sandbox", "--currency", "usd"]).expect(0, "Wrote");
    shop.tables =
        std::fs::read_to_string(shop.path("counterfoil.toml")).unwrap().replacen("\nlisten =", "\n# ", 1);
    shop.tables = shop.tables.replacen("\n[ledger]", "\n[ledger]\naccess = 'public'", 1).replacen(
        "\naccess = \"",
        "\n# ",
        1,
    );
    shop.started()
}

#[tokio::test]
async fn a_new_shop_passes_its_own_exercise_and_keeps_it_apart() {
    let shop = new_shop();
    let stock = || shop.run(&["stock", "list", "--json"]).out;
    let before = stock();
    let is_sqlite = shop.postgres_url().is_none();
    if is_sqlite {
        shop.run(&["backup", "before.db"]).expect(0, "");
    }
    shop.run(&["exercise", "--url", &shop.client.url]).expect(0, " 0 failed");
    assert_eq!(stock(), before);
    let runs = shop.client.get_text("/console/exercises").await.unwrap();
    assert!(
        runs.contains(" 0 failed")
            && runs.contains("A forged checkout mandate")
            && runs.contains("mandate_invalid (5)")
    );
    let front = shop.client.get_text("/console").await.unwrap();
    assert!(
        front.contains(r#"id="refusals">0<"#) && front.contains("test-refusals") && !front.contains("R-61")
    );
    assert!(shop.client.get_text("/console?exercise=R-61").await.unwrap().contains(">R-61</a>"));
    if is_sqlite {
        let mut shop = shop;
        shop.terminate().await;
        shop.run(&["restore", "before.db"]).expect(0, "");
        assert_eq!(shop.run(&["stock", "list", "--json"]).out, before);
    }
}

#[test]
fn counterfoil_gets_full_marks_as_anyones_ucp_seller() {
    let shop = new_shop();
    let ran =
        shop.run(&["exercise", "--json", "--ucp", &shop.client.url, "--item", "tea-sencha"]).expect(0, "");
    assert!(
        ran.out.lines().filter(|line| line.contains(r#""result":"passed""#)).count() >= 30,
        "{}",
        ran.out
    );
    shop.run(&["exercise", "--ucp", "https://shop.example"]).expect(2, "--allow-remote-purchases");
}

/// A seller that checks nothing. It completes `sales` checkouts, and answers the rest with `then`.
fn careless_seller(sales: usize, then: u16) -> Stub {
    let completions = std::sync::atomic::AtomicUsize::new(0);
    let url = std::sync::Arc::new(std::sync::OnceLock::<String>::new());
    let own = url.clone();
    let seller = Stub::start(move |seen| {
        let line = json!({"id": "1", "item": {"id": "rose", "title": "Rose", "price": 100}, "quantity": 1});
        let is_completion = seen.target.ends_with("/complete");
        if is_completion && completions.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= sales {
            return (then, "{}".into());
        }
        let status = if is_completion { "completed" } else { "ready_for_complete" };
        let services = json!({"dev.ucp.shopping": [{"transport": "rest", "endpoint": own.get()}]});
        let ucp = json!({"version": "2026-08-25", "services": services});
        let totals = json!([{"type": "total", "amount": 100}]);
        (200, json!({"ucp": ucp, "id": "c", "status": status, "currency": "USD", "line_items": [line], "totals": totals}).to_string())
    });
    url.set(seller.url.clone()).unwrap();
    seller
}

#[test]
fn a_seller_that_stops_selling_earns_no_passes() {
    let folder = tempfile::tempdir().unwrap();
    for (status, why) in [(429, "gave no verdict"), (500, "gave no verdict"), (400, "prove nothing")] {
        let seller = careless_seller(1, status);
        run_in(folder.path(), &[], &["exercise", "--ucp", &seller.url, "--item", "rose", "R-61"])
            .expect(2, why);
    }
}

#[test]
fn a_seller_that_takes_any_mandate_is_reported() {
    let seller = careless_seller(usize::MAX, 200);
    let folder = tempfile::tempdir().unwrap();
    let args =
        ["exercise", "--ucp", &seller.url, "--item", "rose", "--junit", "out.xml", "A-01", "R-61", "R-73"];
    run_in(folder.path(), &[], &args).expect(1, "1 passed, 2 failed").expect(1, "the seller accepted it");
    assert_eq!(
        std::fs::read_to_string(folder.path().join("out.xml")).unwrap().matches("<failure").count(),
        2
    );
}

#[test]
fn a_file_of_vectors_replaces_the_built_in_ones() {
    let folder = tempfile::tempdir().unwrap();
    let vector = |id: &str, code: &str| json!({"id": id, "title": "A low cap", "forms": ["ap2"], "change": {"/values/cap": 1}, "expect": {"code": code, "step": 8}});
    let vectors = json!([vector("R-90", "amount_exceeds_cap"), vector("R-91", "mandate_expired")]);
    std::fs::write(folder.path().join("mine.json"), format!("\u{feff}{vectors:#}")).unwrap();
    for market in [&[][..], &["--shop"]] {
        run_in(folder.path(), &[], &[&["exercise", "--vectors", "mine.json"], market].concat())
            .expect(1, "1 passed, 1 failed");
    }
}
