//! A purchase under a mandate that has been used 100,000 times, against one under a new mandate.

use crate::checkouts::{buy, mint_with};
use crate::meter::median;
use crate::support::*;

const USES: usize = 100_000;
const A_ROUND: usize = 500;

pub async fn worn_against_new() {
    for (form, name) in [(Form::Token, "token"), (Form::Ap2, "recurring mandate")] {
        let shop = Shop::prepare("").on_sqlite().started();
        let mut changes = json!({
            "/values/cap": 1_u64 << 40,
            "/payment_root/content/constraints/-": {"type": "payment.agent_recurrence", "frequency": "ON_DEMAND"},
        });
        changes["/token/claims/exp"] = json!("$now+3600");
        let budget = json!({"type": "payment.budget", "currency": "EUR", "max": 1_u64 << 33});
        let draft =
            changed(&shop.draft(), changes).set("/payment_root/content/constraints/-", budget).unwrap();
        let first = shop.search(json!({"airlines": ["IB"]})).await.unwrap();
        let held = draft
            .authorize(form, &Quote::unchecked(&shop.client.url, text(&first["quote"]["quote_jws"])).unwrap())
            .unwrap();
        let worn = async |count| mint_with(&shop, count, |quote| draft.present(&held, quote).unwrap()).await;
        for _ in 0..USES / 5000 {
            buy(&shop, 16, &worn(5000).await).await;
        }
        let mut rounds = Vec::new();
        for _ in 0..7 {
            let new = mint_with(&shop, A_ROUND, |quote| draft.request(form, quote).unwrap()).await;
            rounds.push((
                buy(&shop, 1, &worn(A_ROUND).await).await.percentile(50),
                buy(&shop, 1, &new).await.percentile(50),
            ));
        }
        let ratio = median(rounds.iter().map(|(worn, new)| worn / new).collect());
        println!("A {name} with {USES} uses: {ratio:.2} × the time of its first purchase {rounds:.2?} ms");
    }
}
