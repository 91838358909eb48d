use std::os::unix::fs::PermissionsExt as _;

use crate::support::*;

#[tokio::test]
async fn a_restored_seller_refuses_all_that_it_may_have_forgotten() {
    let mut shop = Shop::prepare("").on_sqlite().started();
    let remembered = shop.draft().request(Form::Ap2, &shop.quote().await).unwrap();
    let sale = shop.call(&remembered).await.unwrap();
    let old_quote = shop.quote().await;
    shop.run(&["backup", "saved"]).expect(0, "private keys");
    shop.run(&["backup", "saved"]).expect(2, "never overwrites");
    assert_eq!(shop.path("saved").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let intent = json!({"intent_id": "i", "purpose": "purchase", "version": 1});
    let mut forgotten = Vec::new();
    for (form, changes) in [
        (Form::Ap2, json!({})),
        (Form::Ap2, json!({"/payment_root/content/iat": null})),
        (Form::Jws, json!({})),
        (Form::Jws, json!({"/values/now": "$now+59"})),
        (Form::Token, json!({})),
    ] {
        let draft = changed(&shop.draft(), changes).with_intent("intent", &intent, false).unwrap();
        let quote = shop.quote().await;
        forgotten.push(draft.authorize(form, &quote).unwrap());
        shop.call(&draft.present(forgotten.last().unwrap(), &quote).unwrap()).await.unwrap();
    }
    shop.run(&["ledger", "verify", "--save-checkpoint", "later"]).expect(0, "verify");
    shop.run(&["restore", "saved"]).expect(2, "stop it first");
    shop.kill();
    let old_instance = std::fs::read(shop.path("data/keys/instance.pem")).unwrap();
    shop.run(&["restore", "counterfoil.toml"]).expect(2, "not a whole file");
    std::fs::remove_dir_all(shop.path("data/keys")).unwrap();
    let restored = shop.run(&["restore", "saved", "--json"]).expect(0, "counterfoil reconcile").json();
    let replaced = rusqlite::Connection::open(shop.path(text(&restored["replaced"]))).unwrap();
    assert_eq!(
        replaced.query_row("SELECT count(*) FROM attempts", [], |row| row.get::<_, i64>(0)).unwrap(),
        6
    );
    assert_ne!(std::fs::read(shop.path("data/keys/instance.pem")).unwrap(), old_instance);
    shop.restart();

    for held in &forgotten {
        let refusal = shop.call(&shop.draft().present(held, &shop.quote().await).unwrap()).await.unwrap_err();
        assert!(
            refusal["error"]["code"] == "mandate_expired"
                && text(&refusal["error"]["message"]).contains("restored")
        );
    }
    assert_eq!(
        code(&shop.call(&shop.draft().request(Form::Ap2, &old_quote).unwrap()).await),
        "quote_unavailable"
    );
    assert_eq!(shop.call(&remembered).await.unwrap_err()["error"]["original"], sale);
    for form in [Form::Ap2, Form::Jws, Form::Token] {
        shop.buy(form, json!({"/values/now": "$now+60"})).await.unwrap();
    }
    assert_eq!(shop.entries("type=store.restored").await.len(), 1);
    shop.run(&["ledger", "verify"]).expect(0, "verify");
    shop.run(&["ledger", "verify", "--since", "later"]).expect(1, "earlier checkpoint");
}

#[test]
fn a_backup_is_not_restored_over_another_sellers_keys() {
    let [mut ours, theirs] = [(); 2].map(|()| Shop::prepare("").on_sqlite().started());
    theirs.run(&["backup", ours.path("theirs").to_str().unwrap()]).expect(0, "");
    ours.kill();
    ours.run(&["restore", "theirs"]).expect(2, "not the backup's key");
    ours.run(&["ledger", "verify"]).expect(0, "verify");
}

#[tokio::test]
async fn a_backup_that_is_only_copied_into_place_does_not_serve() {
    let mut shop = Shop::prepare("").on_sqlite().started();
    shop.run(&["backup", "saved"]).expect(0, "");
    assert!(shop.terminate().await);
    std::fs::remove_file(shop.path("data/counterfoil.db-wal")).ok();
    std::fs::copy(shop.path("saved"), shop.path("data/counterfoil.db")).unwrap();
    shop.run(&["serve"]).expect(2, "counterfoil restore");
}

#[tokio::test]
async fn a_serving_instance_takes_up_a_restore_mark() {
    let shop = Shop::start("");
    shop.run(&["restore", "--mark"]).expect(0, "marked as restored");
    let earlier = async || shop.buy(Form::Jws, json!({"/values/now": "$now-100"})).await;
    eventually("it is refused", async || code(&earlier().await) == "mandate_expired").await;
}
