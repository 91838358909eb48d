//! Simulated agents that buy flights, and try to use each mandate for more purchases than it allows.

use std::cell::{OnceCell, RefCell};

use serde_json::json;

use super::cluster::Cluster;
use crate::api::flights::{Operation, Output, answer};
use crate::app::App;
use crate::model::id::PaymentId;
use crate::testkit::{Draft, Form, Held, Quote};

/// The spending authorizations (mandates) that the simulated agents hold, each as (its format, how many purchases it
/// allows). All quotes have the same price.
pub const MANDATES: [(Form, u64); 4] = [(Form::Ap2, 1), (Form::Jws, 1), (Form::Ap2, 2), (Form::Token, 2)];
const MAX_QUOTES: usize = 6;

#[derive(Default)]
pub struct Agents {
    pub quotes: RefCell<Vec<Quote>>,
    held: [OnceCell<Held>; MANDATES.len()],
    /// The purchases attempted so far, as pairs of a mandate's index and a quote's index.
    tried: RefCell<Vec<(usize, usize)>>,
    /// The payment id and quote id of each receipt that an agent received.
    pub receipts: RefCell<Vec<(PaymentId, String)>>,
}

pub async fn search(cluster: &Cluster<'_>, app: &App) -> Option<Quote> {
    let input =
        json!({"origin": "MAD", "destination": "LHR", "departure_date": "2999-01-01", "airlines": ["IB"]});
    let Ok(Output::Quotes(found)) =
        answer(&app.services, "rest", Operation::Search, cluster.request(None), input).await
    else {
        return None;
    };
    Some(Quote::unchecked(cluster.setup.config.public_url.as_str(), &found.0.quotes[0].jws).unwrap())
}

fn draft<'a>(cluster: &Cluster<'a>, instrument: String) -> Draft<'a> {
    let draft =
        Draft::new(&cluster.setup.wallet).set("/values/now", json!(cluster.now().as_second())).unwrap();
    draft.set("/values/instrument", json!(instrument)).unwrap()
}

fn authorize(cluster: &Cluster, mandate: usize, quote: &Quote) -> Held {
    let (form, uses) = MANDATES[mandate];
    let add = "/payment_root/content/constraints/-";
    let cap = uses * quote.total().minor();
    let mut draft = draft(cluster, format!("mandate{mandate}")).set("/values/cap", json!(cap)).unwrap();
    for part in ["checkout_root/content", "payment_root/content", "mandate/claims", "token/claims"] {
        draft = draft.set(&format!("/{part}/exp"), json!("$now+900000")).unwrap();
    }
    if uses > 1 {
        draft =
            draft.set(add, json!({"type": "payment.agent_recurrence", "frequency": "ON_DEMAND"})).unwrap();
        draft = draft
            .set(add, json!({"type": "payment.budget", "currency": "EUR", "max": cap as f64 / 100.0}))
            .unwrap();
    }
    draft.authorize(form, quote).unwrap()
}

impl Agents {
    /// Attempts to buy a random flight quote with a random spending authorization (mandate), or repeats an earlier
    /// attempt.
    pub async fn act(&self, cluster: &Cluster<'_>) {
        let instance = cluster.any_instance();
        let known = self.quotes.borrow().len();
        if known < MAX_QUOTES && cluster.below(known + 1) <= known / 2 {
            let found = search(cluster, &instance.app).await;
            self.quotes.borrow_mut().extend(found);
        }
        let quotes = self.quotes.borrow().len();
        let tried = self.tried.borrow().len();
        let (mandate, quote) = match quotes {
            0 => return,
            _ if tried > 0 && cluster.below(3) == 0 => self.tried.borrow()[cluster.below(tried)],
            _ => (cluster.below(MANDATES.len()), quotes - 1 - cluster.below(quotes.min(3))),
        };
        self.tried.borrow_mut().push((mandate, quote));
        let request = {
            let quote = &self.quotes.borrow()[quote];
            let held = self.held[mandate].get_or_init(|| authorize(cluster, mandate, quote));
            draft(cluster, format!("mandate{mandate} card{}", cluster.below(2))).present(held, quote).unwrap()
        };
        let outcome = answer(
            &instance.app.services,
            "rest",
            Operation::Checkout,
            cluster.request(request.bearer),
            request.input,
        )
        .await;
        let (what, sale) = match outcome {
            Ok(Output::Sale(sale)) => ("flight sold", Some(sale)),
            Ok(Output::Quotes(_)) => panic!("a checkout was answered with quotes"),
            Err(refused) => (refused.refusal.code.name(), refused.refusal.details.original),
        };
        cluster.note(what, format!("mandate {mandate}, quote {quote}"));
        self.receipts
            .borrow_mut()
            .extend(sale.map(|sale| (sale.proof.payment, sale.attempt.quote_id.to_string())));
    }
}
