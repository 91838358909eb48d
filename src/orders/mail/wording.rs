//! The content of each email, as plain text and as HTML.

use askama::Template;
use counterfoil_verify::text::{escaped, moment};

use crate::model::id::OrderId;
use crate::model::{Adjustment, AdjustmentKind, AdjustmentState, Alert, Email, Order, Seller, Shipment};

/// The content of one email, ready for the text and HTML templates.
#[derive(Default)]
pub(super) struct Wording {
    pub subject: String,
    shop: String,
    paragraphs: Vec<String>,
    /// The email's itemized bill, as (label, formatted amount) pairs for each order line and each total.
    bill: Vec<(String, String)>,
    address: Vec<String>,
    /// The email's links, as pairs of label and URL.
    links: Vec<(&'static str, String)>,
}

#[derive(Template)]
#[template(path = "email.txt")]
struct Text<'a>(&'a Wording);

#[derive(Template)]
#[template(path = "email.html")]
struct Html<'a>(&'a Wording);

impl Wording {
    pub fn of(email: &Email, seller: &Seller) -> Self {
        let shop = &seller.name;
        let mut wording = Self { shop: seller.name.clone(), ..Self::default() };
        match email {
            Email::Confirmation(order) => {
                let opening = format!("Thank you for your order. Its total is {}.", order.sale.amount());
                wording
                    .say(format!("Your order at {shop} is confirmed"), opening)
                    .about(order, seller)
                    .itemize(order, seller)
            }
            Email::Shipment(order, parcel) => {
                let is_whole =
                    order.shipments().get(*parcel).is_none_or(|shipment| shipment.lines.is_empty());
                let (subject, what) = if is_whole {
                    ("Your order", "your order")
                } else {
                    ("A parcel of your order", "a parcel of your order")
                };
                let opening = format!("We have shipped {what}{}", tracking(order.shipments().get(*parcel)));
                wording
                    .say(format!("{subject} at {shop} is on its way"), opening)
                    .track(order, *parcel)
                    .about(order, seller)
            }
            Email::Tracking(order, parcel) => {
                let opening = format!(
                    "We have corrected the tracking of your parcel, which is on its way{}",
                    tracking(order.shipments().get(*parcel))
                );
                wording
                    .say(format!("New tracking for your order at {shop}"), opening)
                    .track(order, *parcel)
                    .about(order, seller)
            }
            Email::ShipmentUndone(order) => {
                let opening = "We told you by mistake that a parcel was on its way. We will write again when it has left.";
                wording
                    .say(format!("A correction about your order at {shop}"), opening.into())
                    .about(order, seller)
            }
            Email::Delivery(order) => {
                let opening =
                    "A parcel of your order has been delivered. If you do not have it, please tell us.";
                wording
                    .say(format!("Your parcel from {shop} has been delivered"), opening.into())
                    .about(order, seller)
            }
            Email::Cancellation(order) => {
                let opening = "We have canceled your order. Whatever you paid will be refunded.";
                wording.say(format!("Your order at {shop} is canceled"), opening.into()).about(order, seller)
            }
            Email::Refund(order, Adjustment { amount, .. }) => {
                let opening = format!(
                    "We have refunded {amount} to the card that paid. It can take up to ten days to show."
                );
                wording.say(format!("Your refund of {amount} from {shop}"), opening).about(order, seller)
            }
            Email::Sale(order) => {
                let amount = order.sale.amount();
                let id = order.sale.order_id();
                let opening =
                    format!("You have a new order. For all of it, run: counterfoil orders show {id}");
                wording
                    .say(format!("New order of {amount} at {shop}"), opening)
                    .about(order, seller)
                    .itemize(order, seller)
            }
            Email::Dispute(order, dispute) => {
                let (subject, advice) = disputed(order, dispute);
                wording.say(format!("{subject} at {shop}"), advice)
            }
            Email::Alerts(alerts, more) => wording.alert(alerts, *more, shop),
        };
        wording
    }

    fn say(&mut self, subject: String, opening: String) -> &mut Self {
        self.subject = one_line(&subject);
        self.paragraphs.push(one_line(&opening));
        self
    }

    fn alert(&mut self, alerts: &[Alert], more: usize, shop: &str) -> &mut Self {
        if let [only] = alerts {
            self.say(format!("{} at {shop}", only.title), only.message.clone());
        } else {
            self.subject = one_line(&format!("{} things need your attention at {shop}", alerts.len() + more));
            self.paragraphs
                .extend(alerts.iter().map(|alert| one_line(&format!("{}. {}", alert.title, alert.message))));
        }
        self.paragraphs.extend((more > 0).then(|| format!("There are {more} more.")));
        self.paragraphs.push(
            "You are told of each alert once. To see all that are open, run: counterfoil alerts".into(),
        );
        self
    }

    /// Adds a parcel's tracking link to the email, and lists the parcel's contents if it is not the whole order.
    fn track(&mut self, order: &Order, parcel: usize) -> &mut Self {
        let Some(shipment) = order.shipments().get(parcel) else { return self };
        self.links.extend(shipment.tracking_link().map(|url| ("Track your parcel", url.to_string())));
        for line in order.progress() {
            let units = shipment.lines.iter().filter(|units| units.id == line.id);
            self.paragraphs
                .extend(units.map(|units| one_line(&format!("{} × {}", units.quantity, line.line.title))));
        }
        self
    }

    fn about(&mut self, order @ Order { sale, session, .. }: &Order, seller: &Seller) -> &mut Self {
        self.paragraphs.push(format!("Order {}", order.label()));
        if !sale.attempt.details.rail.is_live() {
            self.paragraphs.push("This was a test. No money has moved.".into());
        }
        self.links
            .extend(session.iter().map(|session| ("View the order", session.permalink(&seller.public_url))));
        self
    }

    fn itemize(&mut self, Order { sale, session, .. }: &Order, seller: &Seller) -> &mut Self {
        let Some(session) = session else { return self };
        let priced = &session.priced;
        let lines = priced
            .lines
            .iter()
            .map(|line| (format!("{} × {}", line.quantity, line.title), line.amount().cast_signed()));
        let totals = priced.totals().into_iter().map(|total| (total.label.into(), total.amount));
        self.bill =
            lines.chain(totals).map(|(label, minor)| (one_line(&label), priced.amount_text(minor))).collect();
        // Omit the address from an order that cost nothing, so that nobody can email arbitrary text for free.
        let to = session.cart.destination.as_ref().filter(|_| {
            priced.delivery.is_some()
                && !session.hides_address_from_its_payer()
                && !sale.attempt.details.is_costless(!seller.public_url.is_loopback())
        });
        self.address = to.iter().flat_map(|to| to.lines()).map(|line| one_line(&line)).collect();
        self
    }

    pub fn text(&self) -> askama::Result<String> {
        Text(self).render()
    }

    pub fn html(&self) -> askama::Result<String> {
        Html(self).render()
    }
}

/// Escapes line breaks and control characters, so that untrusted text cannot pose as a separate line of the email.
fn one_line(text: &str) -> String {
    escaped(text, &[]).into_owned()
}

/// Returns the end of a sentence about a parcel, with its carrier and tracking number if they are known.
fn tracking(shipment: Option<&Shipment>) -> String {
    let carrier = shipment.and_then(|sent| sent.tracking.carrier.as_ref());
    let with = carrier.map(|carrier| format!(" with {}", carrier.trim_end_matches('.')));
    let number = shipment.and_then(|sent| sent.tracking.tracking_number.as_ref());
    let number = number.map(|number| format!(" Its tracking number is {number}."));
    format!("{}.{}", with.unwrap_or_default(), number.unwrap_or_default())
}

/// Returns the subject and the body text of an email that tells staff about a dispute and what to do.
fn disputed(order: &OrderId, dispute: &Adjustment) -> (String, String) {
    let Adjustment { kind, state, amount, id, due_by, .. } = dispute;
    let deadline = due_by.map_or("its deadline".into(), |at| moment(at.as_second()));
    let what = if *kind == AdjustmentKind::Inquiry { "inquiry" } else { "dispute" };
    let stage = format!("To put the evidence there, run: counterfoil dispute stage {order}");
    let (subject, outcome) = match state {
        _ if dispute.is_open_dispute() && !dispute.awaits_evidence() => {
            ("Open", "The bank is reviewing your evidence.".into())
        }
        _ if dispute.is_appeal() => {
            ("You can appeal the", format!("It was lost. Appeal at Stripe before {deadline}. {stage}"))
        }
        AdjustmentState::Pending => ("Open", format!("Answer it at Stripe before {deadline}. {stage}")),
        AdjustmentState::Done => ("Lost", "The money has gone back to the buyer.".into()),
        AdjustmentState::FailedOrWon => ("Closed", "The money stays with you.".into()),
    };
    (
        format!("{subject} {what} over {amount}"),
        format!("The {what} {id} is about the order {order}. {outcome}"),
    )
}
