//! A simulated UCP platform that creates, updates and completes checkouts without AP2, and resends its old requests.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use axum::http::Request as HttpRequest;
use serde_json::{Value, json};

use super::cluster::{Cluster, Instance};
use super::world::pause;
use crate::api::ucp::{UcpCall, UcpOperation, answer};
use crate::model::RefusalReply;

/// A request that the simulated agent platform has sent to the shop. Its index in `Platform::requests` is its
/// idempotency key, and also names the card that it pays with.
#[derive(Clone)]
pub struct Request {
    pub operation: UcpOperation,
    pub checkout: String,
    /// The id of the cart through which the request creates or updates its checkout, if it uses one.
    cart: Option<String>,
    input: Value,
    /// When the request was first sent, as a counter that orders the agent platform's requests and answers.
    pub first_sent: u64,
    rollbacks: u64,
    pub answer: Option<Answer>,
    /// The first final (not retryable) answer that the request got since the last database rollback.
    latest: Option<Answer>,
    /// The checkout totals that the agent platform was shown when it resent this request after a database rollback.
    pub shown_again: Vec<u64>,
    /// Whether a repeat has yet to get a final answer. After a snapshot, a repeated update may set a new total.
    is_repeat_open: bool,
}

/// The seller's final (not retryable) answer to a request from the agent platform.
#[derive(Clone, Debug)]
pub struct Answer {
    pub at: u64,
    /// The error code if the request was refused, or else the checkout's status.
    pub outcome: String,
    /// The checkout total, in minor units, that this answer showed to the agent platform, if it showed one.
    pub shown: Option<u64>,
    pub rollbacks: u64,
    /// Whether this is the request's original answer. False if the database was rolled back after the request was first
    /// sent, since the original answer is then lost.
    pub is_first: bool,
    /// Whether it came after the backup, so that a rollback loses it.
    is_past_backup: bool,
}

#[derive(Default)]
pub struct Platform {
    pub requests: RefCell<Vec<Request>>,
    checkouts: RefCell<Vec<String>>,
    /// Cart ids, keyed by the id of the checkout that was created from each cart.
    carts: RefCell<HashMap<String, String>>,
    pages: RefCell<Vec<String>>,
    events: Cell<u64>,
}

pub fn card(request: usize) -> String {
    format!("request{request}")
}

fn paying(handler: &str, request: usize) -> Value {
    let credential = json!({"type": "token", "token": card(request)});
    json!({"payment": {"instruments": [{"handler_id": handler, "type": "card", "credential": credential}]}})
}

impl Platform {
    pub async fn act(&self, cluster: &Cluster<'_>) {
        let new_cart = if cluster.below(10) == 0 { self.fill_a_cart(cluster).await } else { None };
        let known = self.checkouts.borrow().len();
        let sent = self.requests.borrow().len();
        let cart = || {
            let lines = [("mug", 2), ("tea", 3)]
                .map(|(id, most)| json!({"item": {"id": id}, "quantity": 1 + cluster.below(most)}));
            let codes = [&[][..], &["few"], &["more", "few"]][cluster.below(3)];
            json!({"line_items": lines[cluster.below(3) / 2..], "discounts": {"codes": codes}})
        };
        let pay = |handler| paying(handler, sent);
        let (operation, input) = match if known == 0 { 0 } else { cluster.below(20) } {
            _ if new_cart.is_some() => (UcpOperation::Create, json!({"cart_id": new_cart})),
            0..2 => (UcpOperation::Create, cart()),
            2..6 => (UcpOperation::Update, cart()),
            6..12 => (UcpOperation::Complete, pay("stripe")),
            12..14 => (UcpOperation::Complete, pay("no such handler")),
            14 if cluster.below(2) == 0 => (UcpOperation::Cancel, Value::Null),
            _ => return self.send(cluster, sent - 1 - cluster.below(sent.min(6))).await,
        };
        let checkout = match operation {
            UcpOperation::Create => String::new(),
            _ => self.checkouts.borrow()[known - 1 - cluster.below(known.min(2))].clone(),
        };
        let its_cart = self
            .carts
            .borrow()
            .get(&checkout)
            .filter(|_| operation == UcpOperation::Update && cluster.below(2) == 0)
            .cloned();
        let operation = if its_cart.is_some() { UcpOperation::UpdateCart } else { operation };
        self.ask(cluster, operation, (checkout, new_cart.or(its_cart)), input).await;
    }

    /// Buys two mugs in a separate checkout, as a rival buyer who takes the stock while a person is paying.
    pub async fn rush(&self, cluster: &Cluster<'_>) {
        let mugs = json!({"line_items": [{"item": {"id": "mug"}, "quantity": 2}]});
        let made = self.ask(cluster, UcpOperation::Create, (String::new(), None), mugs).await;
        let checkout = self.requests.borrow()[made].checkout.clone();
        let next = self.requests.borrow().len();
        if !checkout.is_empty() {
            self.ask(cluster, UcpOperation::Complete, (checkout, None), paying("stripe", next)).await;
        }
    }

    /// Sends a request under a fresh idempotency key, sometimes twice at once, and returns the key.
    async fn ask(
        &self,
        cluster: &Cluster<'_>,
        operation: UcpOperation,
        (checkout, cart): (String, Option<String>),
        input: Value,
    ) -> usize {
        let sent = self.requests.borrow().len();
        self.requests.borrow_mut().push(Request {
            operation,
            cart,
            checkout,
            input,
            first_sent: self.tick(),
            rollbacks: cluster.rollbacks.get(),
            answer: None,
            latest: None,
            shown_again: Vec::new(),
            is_repeat_open: false,
        });
        let impatient = async {
            if cluster.below(3) == 0 {
                pause(&cluster.world).await;
                self.send(cluster, sent).await;
            }
        };
        tokio::join!(self.send(cluster, sent), impatient);
        sent
    }

    /// Resends every request that has no final answer yet.
    pub async fn insist(&self, cluster: &Cluster<'_>) {
        let sent = self.requests.borrow().len();
        let is_open = |request: &Request| request.answer.is_none() || request.is_repeat_open;
        for number in (0..sent).filter(|number| is_open(&self.requests.borrow()[*number])) {
            self.send(cluster, number).await;
        }
    }

    /// Returns the token from a recent checkout's `continue_url`, the link at which a person finishes the checkout in a
    /// browser.
    pub fn a_continue_url(&self, cluster: &Cluster) -> Option<String> {
        let pages = self.pages.borrow();
        pages.iter().rev().nth(cluster.below(2) * cluster.below(2)).or(pages.last()).cloned()
    }

    fn tick(&self) -> u64 {
        self.events.replace(self.events.get() + 1)
    }

    async fn fill_a_cart(&self, cluster: &Cluster<'_>) -> Option<String> {
        let input = json!({"line_items": [{"item": {"id": "mug"}, "quantity": 1}, {"item": {"id": "tea"}, "quantity": 1}]});
        let made = call(
            cluster,
            &cluster.any_instance(),
            (UcpOperation::CreateCart, String::new()),
            input,
            format!("cart {}", self.tick()),
        )
        .await;
        cluster.note("cart", "a cart is asked for");
        made.ok()?["id"].as_str().map(str::to_owned)
    }

    async fn send(&self, cluster: &Cluster<'_>, number: usize) {
        let Request { operation, checkout, cart, input, .. } = self.requests.borrow()[number].clone();
        let instance = cluster.any_instance();
        let id = if operation == UcpOperation::Create { String::new() } else { cart.unwrap_or(checkout) };
        let reply = call(cluster, &instance, (operation, id), input, number.to_string()).await;
        let (outcome, is_final) = match &reply {
            _ if instance.life.is_dead() => ("no reply", false),
            Err(refused) => (refused.refusal.code.name(), !refused.refusal.code.is_retryable()),
            Ok(reply) => match &reply["messages"][0]["refusal"]["error"] {
                Value::Null if operation == UcpOperation::UpdateCart => ("cart updated", true),
                Value::Null => (reply["status"].as_str().unwrap(), true),
                error => (error["code"].as_str().unwrap(), error["retryable"] == false),
            },
        };
        let reply = reply.as_ref().unwrap_or(&Value::Null);
        let total = reply["totals"].as_array().and_then(|totals| totals.last()?["amount"].as_u64());
        cluster.note(outcome, format!("request {number}, {operation:?} {} at {total:?}", reply["id"]));
        if let Some((_, token)) = reply["continue_url"].as_str().and_then(|url| url.rsplit_once('/'))
            && !self.pages.borrow().iter().any(|known| known == token)
        {
            self.pages.borrow_mut().push(token.into());
        }
        // A restored snapshot that lost only a refusal is undetectable, so the repeat counts as a fresh request. If it may
        // have paid, the old refusal is no longer its answer.
        if cluster.is_unmarked_snapshot.get()
            && matches!(outcome, "completed" | "payment_ambiguous" | "no reply")
        {
            let request = &mut self.requests.borrow_mut()[number];
            let is_lost = |last: &Answer| last.is_past_backup && last.rollbacks < cluster.rollbacks.get();
            if request.operation == UcpOperation::Complete && request.latest.as_ref().is_some_and(is_lost) {
                request.answer.take_if(|first| first.outcome != "completed");
            }
        }
        self.requests.borrow_mut()[number].is_repeat_open = !is_final && cluster.is_unmarked_snapshot.get();
        if is_final {
            let shown = total.filter(|_| {
                matches!(outcome, "ready_for_complete" | "incomplete" | "price_changed" | "cart updated")
            });
            let rollbacks = cluster.rollbacks.get();
            let then = self.requests.borrow()[number].rollbacks;
            let answer = Answer {
                at: self.tick(),
                outcome: outcome.into(),
                shown,
                rollbacks,
                is_first: rollbacks == then,
                is_past_backup: cluster.world.lock().is_past_backup,
            };
            self.record(number, answer, reply["id"].as_str());
        }
    }

    fn record(&self, number: usize, answer: Answer, checkout: Option<&str>) {
        let request = &mut self.requests.borrow_mut()[number];
        // Compare answers only between rollbacks. A rollback loses idempotency keys, and closes earlier checkouts.
        if let Some(first) = request.latest.as_ref().filter(|first| first.rollbacks == answer.rollbacks) {
            assert_eq!(
                (&first.outcome, first.shown),
                (&answer.outcome, answer.shown),
                "key {number} has had two answers"
            );
            return;
        }
        request.latest = Some(answer.clone());
        if let Some(id) =
            checkout.filter(|id| request.operation == UcpOperation::Create && request.checkout != *id)
        {
            // The request was resent after a rollback and made a second checkout, which the platform ignores.
            if request.answer.is_some() {
                return;
            }
            request.checkout = id.into();
            self.carts.borrow_mut().extend(request.cart.clone().map(|cart| (id.into(), cart)));
            self.checkouts.borrow_mut().push(id.into());
        }
        request.shown_again.extend(answer.shown.filter(|_| request.answer.is_some()));
        request.answer.get_or_insert(answer);
    }
}

async fn call(
    cluster: &Cluster<'_>,
    instance: &Instance,
    target: (UcpOperation, String),
    input: Value,
    key: String,
) -> Result<Value, RefusalReply> {
    let [(_, agent), ..] = cluster.setup.platform.headers();
    call_as(agent, cluster, instance, target, input, key).await
}

pub async fn call_as(
    agent: String,
    cluster: &Cluster<'_>,
    instance: &Instance,
    (operation, id): (UcpOperation, String),
    input: Value,
    key: String,
) -> Result<Value, RefusalReply> {
    let [(naming, _), api_key, (name, _)] = cluster.setup.platform.headers();
    let http = [(naming, agent), api_key, (name, key)]
        .into_iter()
        .fold(HttpRequest::post("/"), |http, (name, value)| http.header(name, value));
    let http = http.body(()).unwrap().into_parts().0;
    let body = input.to_string().into();
    let call = UcpCall {
        request: cluster.request(None),
        protocol: "ucp",
        operation,
        id,
        input,
        meta: Value::Null,
        http,
        body,
    };
    answer(&instance.app.services, call).await.map(|text| serde_json::from_str(&text).unwrap())
}
