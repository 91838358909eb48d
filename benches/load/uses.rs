//! Compares the cost of a purchase under a mandate that has been used 100,000 times with that under a fresh mandate.

use crate::checkouts::{buy, mint_with};
use crate::meter::median;
use crate::process::cpu_micros;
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
        let first = Quote::unchecked(&shop.client.url, text(&first["quote"]["quote_jws"])).unwrap();
        let held = draft.authorize(form, &first).unwrap();
        let new = || draft.authorize(form, &first).unwrap();
        let under = async |held: &Held, count| {
            mint_with(&shop, count, |quote| draft.present(held, quote).unwrap()).await
        };
        for _ in 0..USES / 5000 {
            buy(&shop, 16, &under(&held, 5000).await).await;
        }
        // Both measurements reuse a single mandate, to be fair: a repeated signature is quicker to verify.
        let cost = async |held: &Held| {
            let requests = under(held, A_ROUND).await;
            let before = cpu_micros(&shop.pid());
            let time = buy(&shop, 1, &requests).await.percentile(50);
            [time, cpu_micros(&shop.pid()) - before]
        };
        let mut rounds = Vec::new();
        for _ in 0..7 {
            rounds.push((cost(&held).await, cost(&new()).await));
        }
        let [time, cpu] =
            [0, 1].map(|at| median(rounds.iter().map(|(worn, new)| worn[at] / new[at]).collect()));
        println!(
            "A {name} with {USES} uses: {time:.2} × the time of its first {A_ROUND} purchases, and {cpu:.2} × their CPU"
        );
    }
}
