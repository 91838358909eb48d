//! A simulated platform that uses wallet-issued AP2 mandates on more checkouts than they allow. It sends a card token
//! with each.

use std::cell::{OnceCell, RefCell};

use counterfoil_verify::jose::json::members;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::shop::call_as;
use crate::api::ucp::UcpOperation;
use crate::testkit::{Draft, Form, Held, Quote};

/// How many purchases each of the wallet's two spending authorizations (mandates) allows, by mandate index. Both derive
/// from one credential.
pub const USES: [u64; 2] = [1, 2];
const AGENT: &str = r#"profile="https://wallets.test/""#;

#[derive(Default)]
pub struct Wallets {
    held: [OnceCell<Held>; USES.len()],
    /// The requests sent so far to pay for (complete) a checkout, as (the checkout's id, the request body).
    sent: RefCell<Vec<(String, Value)>>,
}

pub fn token_prefix(mandate: usize) -> String {
    format!("wallet{mandate}")
}

fn draft<'a>(cluster: &Cluster<'a>, mandate: usize) -> Draft<'a> {
    let mut changes = members(json!({
        "/values/now": cluster.now().as_second(),
        "/values/cap": 1_000_000,
        "/credential": {
            "key": "authority",
            "header": {"alg": "ES256", "typ": "dc+sd-jwt", "kid": "$kid"},
            "claims": {"vct": "card", "cnf": {"jwk": "$stranger_jwk"}},
        },
    }));
    for root in ["checkout_root", "payment_root"] {
        changes.extend(members(json!({
            format!("/{root}/key"): "stranger",
            format!("/{root}/header/typ"): "kb+sd-jwt+kb",
            format!("/{root}/claims"): {"iat": "$now", "aud": "agent", "nonce": "1", "sd_hash": "$sd_hash"},
            format!("/{root}/content/exp"): "$now+900000",
        })));
    }
    if USES[mandate] > 1 {
        let recurrence = json!({"type": "payment.agent_recurrence", "frequency": "ON_DEMAND", "max_occurrences": USES[mandate]});
        changes.insert("/payment_root/content/constraints/-".into(), recurrence);
    }
    Draft::new(&cluster.setup.wallet).changed(&changes).unwrap()
}

impl Wallets {
    /// Pays for a fresh checkout with a wallet's mandate, or resends an earlier payment request under a different
    /// idempotency key.
    pub async fn act(&self, cluster: &Cluster<'_>) {
        let known = self.sent.borrow().len();
        let completion = match known > 0 && cluster.below(3) == 0 {
            true => Some(self.sent.borrow()[cluster.below(known)].clone()),
            false => self.prepare(cluster).await,
        };
        let Some((id, input)) = completion else { return };
        self.sent.borrow_mut().push((id.clone(), input.clone()));
        let instance = cluster.any_instance();
        let key = self.sent.borrow().len().to_string();
        let reply = call_as(AGENT.into(), cluster, &instance, (UcpOperation::Complete, id), input, key).await;
        let is_sold = reply.is_ok_and(|reply| reply["status"] == "completed");
        cluster.note(if is_sold { "wallet paid" } else { "wallet refused" }, "");
    }

    async fn prepare(&self, cluster: &Cluster<'_>) -> Option<(String, Value)> {
        let instance = cluster.any_instance();
        let tea = json!({"line_items": [{"item": {"id": "tea"}, "quantity": 1}]});
        let made = call_as(
            AGENT.into(),
            cluster,
            &instance,
            (UcpOperation::Create, String::new()),
            tea,
            String::new(),
        );
        let made = made.await.ok()?;
        let checkout =
            Quote::unchecked(cluster.setup.config.public_url.as_str(), made["ap2"]["checkout_jwt"].as_str()?)
                .unwrap();
        let mandate = cluster.below(USES.len());
        let draft = draft(cluster, mandate);
        let Held::Roots(roots) =
            self.held[mandate].get_or_init(|| draft.authorize(Form::Ap2, &checkout).unwrap())
        else {
            panic!("AP2 gives two roots")
        };
        let [checkout_mandate, payment_mandate] = draft.close(roots, &checkout).unwrap();
        let credential =
            json!({"type": "card", "token": format!("{} card{}", token_prefix(mandate), cluster.below(2))});
        let input = json!({
            "ap2": {"checkout_mandate": checkout_mandate, "payment_mandate": payment_mandate},
            "payment": {"instruments": [{"id": "sandbox-card", "handler_id": "stripe", "type": "card", "credential": credential}]},
        });
        Some((made["id"].as_str()?.into(), input))
    }
}
