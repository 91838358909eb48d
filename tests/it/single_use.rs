//! At most one charge, whatever the concurrency.

use counterfoil_verify::jose::Digest;
use futures_util::future::join_all;

use crate::support::*;

const RECURRING: &str = r#"{"type": "payment.agent_recurrence", "frequency": "ON_DEMAND"}"#;

/// Sends all at once, and checks that `expected` are sold and the rest get one of `codes`.
async fn race(shop: &Shop, requests: Vec<Request>, expected: usize, codes: [&str; 2]) {
    let before = shop.sales().await;
    let answers = join_all(requests.iter().map(|request| shop.call(request))).await;
    assert_eq!(answers.iter().filter(|answer| answer.is_ok()).count(), expected);
    assert!(answers.iter().all(|answer| answer.is_ok() || codes.contains(&code(answer))), "{answers:?}");
    assert_eq!(shop.sales().await - before, expected);
    assert_eq!(shop.entries("type=checkout.authorized").await.len(), before + expected);
}

async fn across_64_quotes(shop: &Shop, draft: &Draft<'_>, form: Form) -> Vec<Request> {
    let quotes = join_all((0..64).map(|_| shop.quote())).await;
    let held = draft.authorize(form, &quotes[0]).unwrap();
    quotes.iter().map(|quote| draft.present(&held, quote).unwrap()).collect()
}

#[tokio::test]
async fn one_mandate_charges_once() {
    let shop = Shop::start("");
    let codes = ["mandate_consumed", "checkout_in_progress"];
    race(&shop, vec![shop.draft().request(Form::Ap2, &shop.quote().await).unwrap(); 64], 1, codes).await;
    race(&shop, across_64_quotes(&shop, &shop.draft(), Form::Ap2).await, 1, codes).await;
}

#[tokio::test]
async fn one_quote_charges_once() {
    let shop = Shop::start("");
    let quote = shop.quote().await;
    let requests = (0..64).map(|_| shop.draft().request(Form::Ap2, &quote).unwrap()).collect();
    race(&shop, requests, 1, ["quote_consumed", "checkout_in_progress"]).await;
}

#[tokio::test]
async fn a_budget_for_five_buys_five() {
    let shop = Shop::start("");
    let five = 5 * shop.quote().await.total().minor();
    let budget = json!({"type": "payment.budget", "currency": "EUR", "max": (five + 99) as f64 / 100.0});
    let add = "/payment_root/content/constraints/-";
    let draft = shop.draft().set(add, RECURRING.parse().unwrap()).unwrap().set(add, budget).unwrap();
    let codes = ["budget_exhausted", "checkout_in_progress"];
    race(&shop, across_64_quotes(&shop, &draft, Form::Ap2).await, 5, codes).await;
    race(
        &shop,
        across_64_quotes(&shop, &changed(&shop.draft(), json!({"/values/cap": five})), Form::Token).await,
        5,
        codes,
    )
    .await;
}

fn twin(root: &str) -> String {
    let (jwt, disclosures) = root.split_once('~').unwrap();
    let (signed, signature) = jwt.rsplit_once('.').unwrap();
    let (r, s) = p256::ecdsa::Signature::from_slice(&decode(signature)).unwrap().split_scalars();
    format!(
        "{signed}.{}~{disclosures}",
        encode(p256::ecdsa::Signature::from_scalars(r, -s).unwrap().to_bytes())
    )
}

#[tokio::test]
async fn a_spent_root_cannot_be_respelled() {
    let shop = Shop::start("");
    let extra = encode(r#"["salt","note",1]"#);
    let draft = changed(&shop.draft(), json!({"/payment_root/claims/_sd": [Digest::of(&extra)]}));
    let quote = shop.quote().await;
    let Held::Roots([checkout, payment]) = draft.authorize(Form::Ap2, &quote).unwrap() else { panic!() };
    let spent = format!("{payment}{extra}~");
    let first = shop
        .call(&draft.present(&Held::Roots([checkout.clone(), spent.clone()]), &quote).unwrap())
        .await
        .unwrap();

    let reordered = payment.replacen('~', &format!("~{extra}~"), 1);
    // A fresh payment root does not revive the checkout root that it cites, either.
    let fresh = changed(
        &draft,
        json!({"/payment_root/content/constraints/1/conditional_transaction_id": Digest::of(&checkout)}),
    );
    let Held::Roots([_, fresh]) = fresh.authorize(Form::Ap2, &quote).unwrap() else { panic!() };
    for respelled in [twin(&spent), reordered, payment, fresh] {
        assert_ne!(respelled, spent);
        let request =
            draft.present(&Held::Roots([checkout.clone(), respelled]), &shop.quote().await).unwrap();
        let error = shop.call(&request).await.unwrap_err()["error"].clone();
        assert_eq!(
            [&error["code"], &error["first_use"]["request_id"]],
            [&json!("mandate_consumed"), &first["request_id"]]
        );
        assert!(error["original"].is_null());
    }
}

#[tokio::test]
async fn a_repeat_gets_its_receipt_after_a_restart_and_after_the_quote_expires() {
    let mut shop = Shop::start("[quotes]\nttl_seconds = 4");
    let quote = shop.quote().await;
    let unsold = shop.quote().await;
    let held = shop.draft().authorize(Form::Ap2, &quote).unwrap();
    let first = shop.call(&shop.draft().present(&held, &quote).unwrap()).await.unwrap();
    shop.restart();
    let replay = shop.draft().present(&held, &shop.quote().await).unwrap();
    assert_eq!(code(&shop.call(&replay).await), "mandate_consumed");

    let late = shop.draft().present(&held, &unsold).unwrap();
    eventually("the quotes expire", async || code(&shop.call(&late).await) == "quote_unavailable").await;
    let refusal = shop.call(&shop.draft().present(&held, &quote).unwrap()).await.unwrap_err();
    assert_eq!(
        [&refusal["error"]["code"], &refusal["error"]["original"]],
        [&json!("mandate_consumed"), &first]
    );
}

#[tokio::test]
async fn a_recurring_mandate_repeats_without_buying_again() {
    let shop = Shop::start("");
    let draft = shop.draft().set("/payment_root/content/constraints/-", RECURRING.parse().unwrap()).unwrap();
    let first = shop.quote().await;
    let second = shop.quote().await;
    let held = draft.authorize(Form::Ap2, &first).unwrap();
    for (quote, expected) in [(&first, "ok"), (&first, "mandate_consumed"), (&second, "ok")] {
        assert_eq!(code(&shop.call(&draft.present(&held, quote).unwrap()).await), expected);
    }
}

#[tokio::test]
async fn a_much_used_token_buys_exactly_its_cap_across_restarts() {
    let mut shop = Shop::start("");
    let first = shop.quote().await;
    let mut held = None;
    let cap = json!({"/values/cap": 6 * first.total().minor(), "/token/claims/exp": "$now+3600"});
    for bought in 0..=6 {
        let draft = changed(&shop.draft(), cap.clone());
        let held = held.get_or_insert_with(|| draft.authorize(Form::Token, &first).unwrap());
        let reply = shop.call(&draft.present(held, &shop.quote().await).unwrap()).await;
        assert_eq!(code(&reply), if bought < 6 { "ok" } else { "budget_exhausted" }, "{bought}");
        shop.restart();
    }
}
