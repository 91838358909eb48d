//! What each release stored must open in every later one. `fixtures/releases/README.md` says how to add one.

use std::path::Path;
use std::process::Command;

use counterfoil_verify::ledger::Auditor;

use crate::support::*;

const IN_2100: i64 = 4_102_444_800;

fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-R").arg(from.join(".")).arg(to).status().unwrap().success());
}

/// Always the same flight, so that an old mandate still fits it.
async fn distant_quote(shop: &Shop) -> Quote {
    let found = shop.search(json!({"departure_date": "2099-06-01"})).await.unwrap();
    Quote::unchecked("https://shop.example", text(&found["quote"]["quote_jws"])).unwrap()
}

/// Trades in each way that leaves something behind, and keeps a buyer's and an auditor's papers beside the store.
async fn trade() -> Shop {
    let (mut shop, platform) = Shop::prepare_with_catalog("[ledger]\naccess = 'public'");
    shop.tables.insert_str(0, "public_url = 'https://shop.example'\n");
    let mut shop = shop.on_sqlite().started();
    let lasting = json!({
        "/checkout_root/content/exp": IN_2100, "/payment_root/content/exp": IN_2100,
        "/mandate/claims/exp": IN_2100, "/token/claims/exp": IN_2100,
    });
    let intent = json!({"intent_id": "i", "purpose": "purchase", "version": 1});
    let mut spent = Vec::new();
    let mut sale = Value::Null;
    for form in [Form::Token, Form::Jws, Form::Ap2] {
        let draft = changed(&shop.draft(), lasting.clone()).with_intent("intent", &intent, false).unwrap();
        let quote = distant_quote(&shop).await;
        let held = draft.authorize(form, &quote).unwrap();
        sale = shop.call(&draft.present(&held, &quote).unwrap()).await.unwrap();
        spent.push(match held {
            Held::Roots(roots) => json!(roots),
            Held::Mandate(text) | Held::Token(text) => json!(text),
        });
    }
    let flight = text(&sale["order_id"]);
    shop.run(&["refund", flight, "--amount", "5.00", "--id", "goodwill"]).expect(0, "");
    shop.run(&["keys", "rotate"]).expect(0, "");
    shop.restart();
    shop.buy(Form::Ap2, json!({"/values/instrument": "sim_decline"})).await.unwrap_err();
    shop.buy(Form::Ap2, json!({"/values/cap": 1})).await.unwrap_err();
    let checkout = shop.open_checkout(&platform, &cart("mug", 7)).await;
    let order = &shop.complete(&platform, &checkout, &paying_with("card")).await["order"]["id"];
    shop.run(&["orders", "ship", text(order), "--carrier", "Post", "--tracking-number", "T-77"])
        .expect(0, "");

    let papers = json!({"spent": spent, "flight": flight, "order": order});
    for (name, content) in [
        ("papers.json", format!("{papers:#}\n")),
        ("bundle.json", shop.get("/.well-known/spiffe-bundle.json").await.to_string()),
        ("dispute.json", shop.run(&["dispute", "export", flight]).expect(0, "").out),
        ("export.jsonl", shop.run(&["ledger", "export"]).expect(0, "").out),
    ] {
        std::fs::write(shop.path(name), content).unwrap();
    }
    shop.run(&["ledger", "verify", "--save-checkpoint", "checkpoint"]).expect(0, "verify");
    assert!(shop.terminate().await);
    shop.sqlite().execute_batch("VACUUM").unwrap();
    std::fs::remove_file(shop.path("log")).unwrap();
    shop
}

async fn reopen(stored: &Path) {
    let mut shop = Shop::prepare("").on_sqlite();
    copy(stored, shop.folder.path());
    let config = std::fs::read_to_string(shop.path("counterfoil.toml")).unwrap();
    // The harness takes the changelog's other steps.
    shop.tables = config.split_once('\n').unwrap().1.replace("ap2 = 20000", "ap2 = '200.00'");
    shop.wallet = Wallet::open(shop.folder.path()).unwrap();
    let shop = shop.started();
    let papers = read_json(stored.join("papers.json"));

    assert_eq!(shop.sales().await, 4);
    for (release, column) in [("0.1", "subtrees"), ("0.2", "tree_nodes")] {
        let still_running = format!(
            "INSERT INTO ledger (seq, type, correlation_id, {column}, entry) VALUES (?1, ?2, ?3, ?4, ?5)"
        );
        assert!(shop.sqlite().prepare(&still_running).is_err(), "release {release} could still write");
    }
    shop.run(&["ledger", "verify", "--file", "export.jsonl", "--bundle", "bundle.json"]).expect(0, "verify");
    let again = shop.run(&["dispute", "export", text(&papers["flight"])]).expect(0, "").out;
    std::fs::write(shop.path("again.json"), again).unwrap();
    for file in ["dispute.json", "again.json"] {
        shop.run(&["dispute", "verify", file, "--bundle", "bundle.json"]).expect(0, "EUR 5.00 was refunded");
    }
    shop.run(&["orders", "show", text(&papers["order"])]).expect(0, "T-77");
    shop.run(&["dispute", "export", text(&papers["order"]), "--format", "html"]).expect(0, "T-77");

    let (token, mandate, roots) = serde_json::from_value(papers["spent"].clone()).unwrap();
    for (held, refusal) in [
        (Held::Token(token), "budget_exhausted"),
        (Held::Mandate(mandate), "mandate_consumed"),
        (Held::Roots(roots), "mandate_consumed"),
    ] {
        assert_eq!(
            code(&shop.call(&shop.draft().present(&held, &distant_quote(&shop).await).unwrap()).await),
            refusal
        );
    }
    let platform =
        Platform { api_key: std::fs::read_to_string(stored.join("sandbox/platform.key")).unwrap() };
    for (mugs, expected) in [(4, "out_of_stock"), (3, "ready_for_complete")] {
        assert_eq!(outcome(&shop.open_checkout(&platform, &cart("mug", mugs)).await), expected);
    }
    shop.buy(Form::Ap2, json!({})).await.unwrap();
    shop.run(&["ledger", "verify", "--since", "checkpoint", "--bundle", "bundle.json"]).expect(0, "verify");
}

#[tokio::test]
async fn what_this_build_stores_it_opens_elsewhere() {
    let shop = trade().await;
    reopen(shop.folder.path()).await;
    if let Some(folder) = std::env::var_os("COUNTERFOIL_FREEZE") {
        std::fs::create_dir(&folder).unwrap();
        copy(shop.folder.path(), folder.as_ref());
    }
}

#[tokio::test]
async fn what_release_0_1_stored_still_opens() {
    reopen(&repository("fixtures/releases/0.1")).await;
}

#[tokio::test]
async fn what_release_0_2_stored_still_opens() {
    reopen(&repository("fixtures/releases/0.2")).await;
}

#[tokio::test]
async fn what_release_0_3_stored_still_opens() {
    reopen(&repository("fixtures/releases/0.3")).await;
}

#[test]
fn the_library_audits_what_release_0_1_exported() {
    let read = |name| std::fs::read_to_string(repository("fixtures/releases/0.1").join(name)).unwrap();
    let export = read("export.jsonl");
    let bundle: Value = read("bundle.json").parse().unwrap();
    let (first, entries) = export.split_once('\n').unwrap();
    let mut auditor = Auditor::new(first, Some(&bundle)).unwrap().since(&read("checkpoint")).unwrap();
    let expected = auditor.expected_entries();
    for line in entries.lines() {
        let examined = auditor.examine(line);
        auditor.accept(examined).unwrap();
    }
    assert_eq!(auditor.finish().unwrap().entries, expected);
    let cut_short = Auditor::new(first, None).unwrap().quick().finish().unwrap_err();
    assert!(cut_short.problem.contains("checkpoint"), "{}", cut_short.problem);
}

#[tokio::test]
async fn a_restore_reads_the_orders_of_a_replaced_store_of_release_0_1() {
    let mut shop = Shop::prepare("").on_sqlite().started();
    assert!(shop.terminate().await);
    shop.run(&["backup", "saved"]).expect(0, "");
    let stored = repository("fixtures/releases/0.1");
    std::fs::copy(stored.join("data/counterfoil.db"), shop.path("data/replaced-0.db")).unwrap();
    let papers = read_json(stored.join("papers.json"));
    shop.run(&["restore", "saved"]).expect(0, text(&papers["order"]));
}
