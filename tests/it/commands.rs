use crate::support::*;

#[test]
fn the_demo_tells_its_story_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let ran =
        run_in(folder.path(), &[("DATABASE_URL", "not-used".into())], &["demo"]).expect(0, "entries verify");
    assert!(ran.out.contains("amount_exceeds_cap") && ran.out.contains("mandate_consumed"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn init_serve_and_buy_work_together() {
    let folder = tempfile::tempdir().unwrap();
    run_in(folder.path(), &[], &["init", "--sandbox"]).expect(0, "Wrote");
    let written = std::fs::read_to_string(folder.path().join("counterfoil.toml")).unwrap();
    run_in(folder.path(), &[], &["init"]).expect(2, "never overwrites");
    assert_eq!(std::fs::read_to_string(folder.path().join("counterfoil.toml")).unwrap(), written);

    let mut shop = Shop::start(&written.replace("listen = ", "# "));
    shop.run(&["buy", "--save", "pair.json"]).expect(0, "The receipts verify");
    shop.run(&["verify", "pair.json"]).expect(0, "accept");
    shop.run(&["buy", "--max-amount", "100"]).expect(1, "amount_exceeds_cap");
    shop.run(&["buy", "--instrument", "sim_timeout"]).expect(0, "Repeating the call");
    assert_eq!(shop.get("/health").await["status"], "ok");
    assert!(shop.terminate().await);
    shop.run(&["buy"]).expect(2, "is the seller running?");
}

#[test]
fn a_bad_configuration_is_named() {
    for (tables, fragment) in [
        ("\n[quotes]\nttl = 5", "line 4"),
        ("[quotes]\n[quotes]", "under the first"),
        ("[merchant]\ncurrency = 'euro'", "ISO 4217"),
        ("[merchant]\nid = 'my shop'", "merchant.id"),
        ("public_url = 'shop.example'", "https://"),
        ("[[authorities]]\nissuer = 'https://a.test'", "revocation"),
        ("[[buyers]]\ndomain = 'b.test'\njwks_file = 'missing.json'", "missing.json"),
    ] {
        Shop::prepare(tables).run(&["serve"]).expect(2, fragment);
    }
    Shop::prepare("").on_sqlite().run(&["ledger", "list"]).expect(2, "no database");
}

#[test]
fn a_database_from_a_newer_release_is_left_untouched() {
    let mut shop = Shop::prepare("").on_sqlite().started();
    shop.kill();
    shop.sqlite().execute_batch("PRAGMA journal_mode = DELETE; PRAGMA user_version = 999").unwrap();
    let before = std::fs::read(shop.path("data/counterfoil.db")).unwrap();
    shop.run(&["serve"]).expect(2, "newer release");
    assert!(std::fs::read(shop.path("data/counterfoil.db")).unwrap() == before);
}

#[tokio::test]
async fn the_published_reason_codes_are_the_ones_in_use() {
    let served = Shop::start("").get("/reason-codes.json").await;
    let path = repository("contracts/reason-codes.json");
    assert!(served == read_json(&path), "save /reason-codes.json over {}", path.display());
}
