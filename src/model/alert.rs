//! Alerts: problems that need a person's attention, each with advice. The wording is defined here, so that it is the
//! same wherever an alert is shown.

use counterfoil_verify::money::Money;
use counterfoil_verify::text::quoted;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::id::{AttemptId, OrderId, PaymentId, QuoteId};
use super::{
    Adjustment, AdjustmentName, Attempt, BackendOrder, HostedPayment, Order, Pending, PricedCart, Receiver,
    StrayPayment,
};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Alert {
    /// The alert's id, which stays the same for as long as its cause persists.
    pub id: String,
    pub kind: AlertKind,
    pub since: Timestamp,
    pub title: String,
    pub message: String,
    #[serde(flatten)]
    pub amount: Option<Money>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_id: Option<OrderId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt_id: Option<AttemptId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment_intent: Option<PaymentId>,
}

/// The kind of problem that an alert reports. The variants are ordered with the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum AlertKind {
    SellingStopped,
    RailRefusing,
    PaymentWithoutOrder,
    OrderWithoutPayment,
    PaymentUnresolved,
    RefundOwed,
    AuthorizationOpen,
    PollFailing,
    BackendOutOfStep,
    CatalogUnreadable,
    DownloadFailing,
    WebhookUndelivered,
    MailUndelivered,
}

impl AlertKind {
    /// Returns how long to wait before emailing the merchant about an alert. Some kinds usually clear within minutes.
    pub fn mail_delay(self) -> SignedDuration {
        match self {
            Self::PaymentUnresolved => SignedDuration::from_mins(5),
            Self::WebhookUndelivered | Self::MailUndelivered => SignedDuration::from_mins(15),
            _ => SignedDuration::ZERO,
        }
    }

    /// Whether this kind of alert is about a failing service rather than one order. If such an alert is dismissed, the
    /// next failure raises it again.
    pub fn recurs(self) -> bool {
        matches!(
            self,
            Self::RailRefusing | Self::PollFailing | Self::CatalogUnreadable | Self::DownloadFailing
        )
    }
}

impl Alert {
    pub const SELLING_STOPPED: &str = "selling-stopped";
    pub const CHARGES_REFUSED: &str = "stripe/charges";
    pub const PAGES_REFUSED: &str = "stripe/pages";
    pub const CHECK_REFUSED: &str = "stripe/start";
    /// The id prefix of alerts about an order that has no payment.
    pub const UNPAID_PREFIX: &str = "unpaid/";
    pub const CATALOG: &str = "catalog";

    pub fn new(
        id: impl Into<String>,
        kind: AlertKind,
        since: Timestamp,
        title: impl Into<String>,
        message: String,
    ) -> Self {
        Self {
            id: id.into(),
            kind,
            since,
            title: title.into(),
            message,
            amount: None,
            order_id: None,
            attempt_id: None,
            payment_intent: None,
        }
    }

    /// Whether an operator may dismiss this alert. Two kinds must stay until their cause is fixed: sales stopped
    /// because the database lost purchases, and webhooks or emails that are still being retried.
    pub fn can_be_dismissed(&self) -> bool {
        self.kind != AlertKind::SellingStopped && !self.id.starts_with("outbox/")
    }

    pub fn selling_stopped(now: Timestamp, why: &str) -> Self {
        let message = format!(
            "The database has forgotten purchases, as it does when a snapshot is put back: {why}. Put the newest database back, or run `counterfoil restore --mark`."
        );
        Self::new(Self::SELLING_STOPPED, AlertKind::SellingStopped, now, "Selling has stopped", message)
    }

    pub fn rail_refusing(id: &str, now: Timestamp, why: &str) -> Self {
        let what = match id {
            Self::PAGES_REFUSED => "Stripe did not open a payment page",
            Self::CHECK_REFUSED => {
                "Nothing is sold until Stripe has listed this shop's recent payments, and it has not"
            }
            _ => "A payment was turned away through no fault of the buyer's",
        };
        let message =
            format!("{what}. {why}. Check your Stripe account and its key, and run `counterfoil doctor`.");
        Self::new(id, AlertKind::RailRefusing, now, "Payments are failing", message)
    }

    /// Creates the alert for a background poll that keeps failing. `task` completes the title "Counterfoil cannot …".
    pub fn poll_failing(id: &str, now: Timestamp, task: &str, why: &str) -> Self {
        let message = format!("{why}. Counterfoil keeps trying, and may be missing news until it succeeds.");
        Self::new(id, AlertKind::PollFailing, now, format!("Counterfoil cannot {task}"), message)
    }

    pub fn catalog_unreadable(now: Timestamp, why: &str) -> Self {
        let message = format!(
            "The last good version stays on sale for a day, and then nothing can be bought. Correct the catalog: {why}"
        );
        Self::new(Self::CATALOG, AlertKind::CatalogUnreadable, now, "The catalog could not be read", message)
    }

    pub fn download_failing(id: &str, now: Timestamp, title: &str, why: &str) -> Self {
        let message = format!("A buyer has paid for it, and could not get it: {why}.");
        Self::new(id, AlertKind::DownloadFailing, now, format!("{title} cannot be downloaded"), message)
    }

    pub fn payment_unresolved(attempt: &Attempt, pending: &Pending) -> Self {
        let Attempt { id, at, details, .. } = attempt;
        let message = format!(
            "It is not known whether it was made, so its stock is held: {}. Counterfoil keeps asking. To ask now, run `counterfoil payments resolve {id}`.",
            pending.reason()
        );
        let title = format!("A payment of {} is unresolved", details.amount);
        Self {
            amount: Some(details.amount),
            attempt_id: Some(id.clone()),
            payment_intent: pending.payment.clone().or(pending.charge.captures.clone()),
            ..Self::new(format!("payment/{id}"), AlertKind::PaymentUnresolved, *at, title, message)
        }
    }

    pub fn authorization_id(hosted_payment: &AttemptId) -> String {
        format!("authorization/{hosted_payment}")
    }

    /// Creates the alert that a payment on Stripe's hosted page may have left an authorization hold on a card.
    /// `failure` says which Stripe request failed.
    pub fn authorization_open(hosted_payment: &HostedPayment, now: Timestamp, failure: &str) -> Self {
        let page = hosted_payment.page.as_ref().map_or("", |page| &page.id);
        let title = format!("A hold of {} may be left on a card", hosted_payment.amount);
        let message = format!(
            "{failure}. Counterfoil keeps trying. If that does not help, cancel the payment of the Checkout Session {page} in Stripe's dashboard."
        );
        Self {
            amount: Some(hosted_payment.amount),
            attempt_id: Some(hosted_payment.id.clone()),
            ..Self::new(
                Self::authorization_id(&hosted_payment.id),
                AlertKind::AuthorizationOpen,
                now,
                title,
                message,
            )
        }
    }

    pub fn stray_payment(stray: &StrayPayment) -> Self {
        let StrayPayment { payment, amount, quote, found_at, .. } = stray;
        let sum = amount.map_or("an unknown amount".into(), |amount| amount.to_string());
        let order = quote.order();
        let (kind, title, mut message) = match stray.is_captured {
            true => (
                AlertKind::PaymentWithoutOrder,
                format!("A payment of {sum} has no order"),
                format!(
                    "Stripe took {payment} for {order}, and this shop has no such order. The payment at Stripe shows its goods and address. Refund it there, or fulfil it by hand and dismiss this alert."
                ),
            ),
            false => (
                AlertKind::AuthorizationOpen,
                format!("A hold of {sum} is left on a card"),
                format!(
                    "{payment} was authorized on a payment page that this shop no longer knows. Counterfoil cancels it after two hours."
                ),
            ),
        };
        if stray.is_stock_unknown {
            message += " Its goods are not known here, so count your stock with `counterfoil stock set`. Until this alert ends, counted stock is off sale.";
        }
        Self {
            amount: *amount,
            payment_intent: Some(payment.clone()),
            ..Self::new(
                format!("{}/{payment}", if stray.is_captured { "stray" } else { "hold" }),
                kind,
                *found_at,
                title,
                message,
            )
        }
    }

    pub fn order_without_payment(
        quote: &QuoteId,
        payment: &PaymentId,
        amount: Money,
        now: Timestamp,
    ) -> Self {
        let order = quote.order();
        let title = format!("Stripe has no payment for an order of {amount}");
        let message = format!(
            "The ledger says that {order} was paid as {payment}. Look for it in Stripe's dashboard before you ship."
        );
        Self {
            amount: Some(amount),
            order_id: Some(order),
            payment_intent: Some(payment.clone()),
            ..Self::new(
                format!("{}{payment}", Self::UNPAID_PREFIX),
                AlertKind::OrderWithoutPayment,
                now,
                title,
                message,
            )
        }
    }

    fn refund(id: String, order: &Order, amount: Money, since: Timestamp, message: String) -> Self {
        Self {
            amount: Some(amount),
            order_id: Some(order.sale.order_id()),
            payment_intent: Some(order.sale.proof.payment.clone()),
            ..Self::new(id, AlertKind::RefundOwed, since, format!("A refund of {amount} is owed"), message)
        }
    }

    /// Creates the alert for money that a buyer is still owed after a cancellation or a failed refund. Returns `None`
    /// if nothing is owed.
    pub fn refund_owed(order: &Order) -> Option<Self> {
        let amount =
            Money::new(order.owed(), order.sale.amount().currency()).ok().filter(|owed| owed.minor() > 0)?;
        let name = order.sale.order_id();
        let failed: Vec<_> = order.adjustments.iter().filter(|each| each.is_failed_refund()).collect();
        let (since, message) = match failed.last().filter(|_| !order.is_cancellation_unfinished()) {
            Some(refund) => (
                refund.failed_at,
                format!(
                    "The refund {} failed, so the buyer of {name} has not had the money. Refund them again, or pay them in another way and dismiss this alert.",
                    refund.id
                ),
            ),
            None => (
                order.placed().and_then(|placed| placed.canceled_at),
                format!(
                    "{name} is canceled, and Stripe has not taken its refund yet. Counterfoil keeps trying for a week, unless you dismiss this alert. To try now and see why, run `counterfoil orders cancel {name}`."
                ),
            ),
        };
        // Each failed refund or cancellation changes the id, so that dismissing one alert does not hide a later one.
        let id = format!("refund/{name}/{}", failed.len() + usize::from(order.is_canceled()));
        Some(Self::refund(id, order, amount, since.unwrap_or(order.sale.attempt.at), message))
    }

    /// Returns the id prefix shared by the alerts about one order's refund requests that the payment
    /// processor never acknowledged.
    pub fn unsent_refund_prefix(attempt: &AttemptId) -> String {
        format!("refund/{attempt}/")
    }

    fn unsent_refund(order: &Order, refund: &Adjustment, since: Timestamp, message: String) -> Self {
        let id =
            Self::unsent_refund_prefix(&order.sale.attempt.id) + refund.key.as_deref().unwrap_or_default();
        Self::refund(id, order, refund.amount, since, message)
    }

    pub fn refund_unanswered(
        order: &Order,
        name: &AdjustmentName,
        refund: &Adjustment,
        since: Timestamp,
    ) -> Self {
        let message = format!(
            "Stripe has not answered a refund of {}. Counterfoil keeps sending it for a week, unless you dismiss this alert, and never makes it twice. To send it now, run: counterfoil refund {} --id {} --amount {}",
            order.sale.order_id(),
            refund.payment,
            shell_word(name.asked_id().unwrap_or_default()),
            refund.amount.major()
        );
        Self::unsent_refund(order, refund, since, message)
    }

    pub fn refund_refused(order: &Order, refund: &Adjustment, now: Timestamp, why: &str) -> Self {
        let message = format!(
            "A refund of {} got no answer, and was refused when it was sent again. {why}. Refund the buyer again, or dismiss this alert.",
            order.sale.order_id()
        );
        Self::unsent_refund(order, refund, now, message)
    }

    pub fn refund_superseded(order: &Order, refund: &Adjustment, now: Timestamp) -> Self {
        let message = format!(
            "A refund of {} got no answer, and is not sent again, because the order has since been refunded in Stripe's dashboard. If that was the same refund, dismiss this alert. Otherwise, refund the buyer again.",
            order.sale.order_id()
        );
        Self::unsent_refund(order, refund, now, message)
    }

    /// Creates the alert that an order differs between this server and the merchant's own system. `difference`
    /// describes the mismatch, without a final full stop.
    pub fn out_of_step(id: String, since: Timestamp, difference: &str) -> Self {
        Self::new(
            id,
            AlertKind::BackendOutOfStep,
            since,
            "An order is out of step with your shop system",
            format!("{difference}."),
        )
    }

    /// Creates the alert that a checkout was refused because the merchant's own system gave the order a different total
    /// than the cart. All such checkouts on one day share one alert.
    pub fn order_refused(system: &str, priced: &PricedCart, now: Timestamp) -> Self {
        let item = priced.lines.first().map_or("", |line| &line.title);
        let message = format!(
            "{system} gives an order another total than it gave the cart, so the buyer was refused and not charged. The last one had {}, and came to {}. Check the promotions and customer prices that apply, and dismiss this alert.",
            quoted(item),
            priced.amount_text(priced.total().cast_signed())
        );
        let id = format!("backend/totals/{}", now.strftime("%F"));
        Self::new(id, AlertKind::BackendOutOfStep, now, "Some checkouts cannot be bought", message)
    }

    pub fn backend_order_failing(backend_order: &BackendOrder, fault: &str) -> Self {
        let order = backend_order.quote_id.order();
        let difference = format!("Counterfoil cannot bring {order} into step, and keeps trying: {fault}");
        Self::out_of_step(
            format!("backend/{}", backend_order.id),
            backend_order.changed_at.unwrap_or(backend_order.opened_at),
            &difference,
        )
    }

    /// Creates the alert that `count` webhooks or emails to one kind of receiver have failed and
    /// are still being retried.
    pub fn undelivered(to: &Receiver, count: u64, since: Timestamp) -> Self {
        let (id, title, advice) = match to {
            Receiver::Merchant => (
                "merchant",
                "Your own system has not taken an order",
                "Check that merchant.order_webhook is up.",
            ),
            Receiver::Platform(_) => {
                ("platforms", "A platform has not taken news of an order", "The log says which, and why.")
            }
            Receiver::Buyer => {
                ("buyers", "Email to buyers is not going out", "Check SMTP_URL and your mail server.")
            }
            Receiver::Staff => (
                "staff",
                "Email to you is not going out",
                "Check SMTP_URL, mail.notify and your mail server.",
            ),
        };
        let message = format!("{count} message(s) have failed, and are still being tried. {advice}");
        Self::new(format!("outbox/{id}"), to.alert_kind(), since, title, message)
    }

    pub fn given_up_id(to: &Receiver, order: &OrderId) -> String {
        format!("{}/{order}", if to.is_mailed() { "email" } else { "webhook" })
    }

    /// Creates the alert that a webhook or email about an order was not delivered and will not be retried.
    pub fn given_up(to: &Receiver, order: OrderId, now: Timestamp, why: &str) -> Self {
        let (title, advice) = match to.is_mailed() {
            true => (
                "An email about an order was not delivered",
                "Reach the buyer in another way, and dismiss this alert.",
            ),
            false => (
                "A platform has not taken news of an order",
                "The order's next change, such as a tracking link, is sent in its place.",
            ),
        };
        let message = format!("Counterfoil has stopped trying for {order}: {why}. {advice}");
        let id = Self::given_up_id(to, &order);
        Self { order_id: Some(order), ..Self::new(id, to.alert_kind(), now, title, message) }
    }
}

impl Receiver {
    fn alert_kind(&self) -> AlertKind {
        if self.is_mailed() { AlertKind::MailUndelivered } else { AlertKind::WebhookUndelivered }
    }
}

fn shell_word(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || " -_./:#".contains(c)) {
        true => format!("\"{text}\""),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
