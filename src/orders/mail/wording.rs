//! The content of each email, as plain text and as HTML.

use askama::Template;
use counterfoil_verify::money::Money;
use counterfoil_verify::text::{escaped, moment};

use crate::locale::{Legal, Sum, Words};
use crate::model::id::OrderId;
use crate::model::{Adjustment, AdjustmentKind, AdjustmentState, Alert, Email, Order, Seller};

/// The content of one email, ready for the text and HTML templates. Each link is a label and a URL.
pub(super) struct Wording<'a> {
    seller: &'a Seller,
    legal: &'a Legal,
    t: &'a Words,
    pub subject: String,
    paragraphs: Vec<String>,
    /// The goods, each with its notes, and then the totals.
    bill: Vec<(Sum, Vec<String>)>,
    address: Vec<String>,
    /// The id of the message that heads the address.
    address_heading: &'static str,
    links: Vec<(String, String)>,
    terms: Vec<Term>,
    identity: Vec<String>,
    legal_links: Vec<(String, String)>,
}

/// A paragraph of the confirmation that repeats what the buyer was told before ordering.
struct Term {
    text: String,
    link: Option<(String, String)>,
    image: Option<String>,
}

#[derive(Template)]
#[template(path = "email.txt")]
struct Text<'a>(&'a Wording<'a>);

#[derive(Template)]
#[template(path = "email.html")]
struct Html<'a>(&'a Wording<'a>);

impl<'a> Wording<'a> {
    pub fn of(email: &Email, seller: &'a Seller, legal: &'a Legal, t: &'a Words) -> Self {
        let shop = &seller.name;
        let is_for_a_buyer = email.to_buyer_of().is_some();
        let mut wording = Self {
            seller,
            legal,
            t,
            subject: String::new(),
            paragraphs: Vec::new(),
            bill: Vec::new(),
            address: Vec::new(),
            address_heading: "mail-address",
            links: Vec::new(),
            terms: Vec::new(),
            identity: if is_for_a_buyer { legal.identity(t) } else { Vec::new() },
            legal_links: if is_for_a_buyer { legal.labeled_links(t) } else { Vec::new() },
        };
        match email {
            Email::Confirmation(order) => wording
                .open("mail-confirmed", order.sale.amount())
                .about(order)
                .itemize(order)
                .say_what_follows(order)
                .repeat_terms(order),
            Email::Shipment(order, parcel) | Email::Tracking(order, parcel) if is_digital(order, *parcel) => {
                wording.tell("mail-digital", order).track(order, *parcel).about(order)
            }
            Email::Shipment(order, parcel) if order.is_collected() => {
                wording.tell("mail-ready", order).track(order, *parcel).about(order).name_the_pickup(order)
            }
            Email::Delivery(order) if order.is_collected() => {
                wording.tell("mail-collected", order).about(order)
            }
            Email::Shipment(order, parcel) => {
                let is_whole =
                    order.shipments().get(*parcel).is_none_or(|shipment| shipment.lines.is_empty());
                wording
                    .tell(if is_whole { "mail-shipped" } else { "mail-parcel" }, order)
                    .track(order, *parcel)
                    .about(order)
            }
            Email::Tracking(order, parcel) => {
                wording.tell("mail-tracking", order).track(order, *parcel).about(order)
            }
            Email::ShipmentUndone(order) => wording.tell("mail-not-shipped", order).about(order),
            Email::Delivery(order) => wording.tell("mail-delivered", order).about(order),
            Email::Cancellation(order) => wording.tell("mail-canceled", order).about(order),
            Email::Refund(order, refund) => wording.open("mail-refund", refund.amount).about(order),
            Email::Withdrawal(order) => {
                wording.tell("mail-withdrawal", order).quote_withdrawal(order).about(order)
            }
            Email::WithdrawalForStaff(order) => {
                let advice = "Nothing is refunded until you act, and in the EU the refund is due within 14 days. \
                    The buyer expects to hear from you how to return any goods. The order is in the console's queue Withdrawn.";
                let latest = order.session.iter().zip(order.withdrawals().last());
                let goods = latest.flat_map(|(session, withdrawal)| session.priced.named(&withdrawal.lines));
                let subject = format!("A buyer has withdrawn from order {} at {shop}", order.label());
                wording.say(subject, advice.into()).add(goods)
            }
            Email::Sale(order) => {
                let (amount, id) = (order.sale.amount(), order.sale.order_id());
                let opening =
                    format!("You have a new order. For all of it, run: counterfoil orders show {id}");
                wording.say(format!("New order of {amount} at {shop}"), opening).about(order).itemize(order)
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
        self.add([opening])
    }

    fn add(&mut self, paragraphs: impl IntoIterator<Item = String>) -> &mut Self {
        self.paragraphs.extend(paragraphs.into_iter().map(|paragraph| one_line(&paragraph)));
        self
    }

    /// Sets the subject and the opening from the message `id`, which may name `total`.
    fn open(&mut self, id: &str, total: Money) -> &mut Self {
        let (t, shop) = (self.t, &self.seller.name);
        let [subject, opening] = [t.say(id), t.text_of(id)]
            .map(|phrase| phrase.with("shop", shop).with("total", t.money(&total)).into());
        self.say(subject, opening)
    }

    fn tell(&mut self, id: &str, order: &Order) -> &mut Self {
        self.open(id, order.sale.amount())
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

    /// Adds a parcel's tracking, and lists the parcel's contents if it is not the whole order.
    fn track(&mut self, order: &Order, parcel: usize) -> &mut Self {
        let Some((shipment, session)) = order.shipments().get(parcel).zip(order.session.as_ref()) else {
            return self;
        };
        let label = if session.is_digital(&shipment.lines) { "digital-open" } else { "parcel-track" };
        self.links.extend(shipment.tracking_link().map(|url| (self.t.say(label).into(), url.to_string())));
        self.add([session.priced.named(&shipment.lines), self.t.tracking(shipment)].concat())
    }

    /// Adds the latest withdrawal's content and time, which its acknowledgement must have.
    fn quote_withdrawal(&mut self, order: &Order) -> &mut Self {
        let Some((withdrawal, session)) = order.withdrawals().last().zip(order.session.as_ref()) else {
            return self;
        };
        let t = self.t;
        let name =
            Some(&withdrawal.name).filter(|name| !name.is_empty() && self.may_repeat_typed_text(order));
        self.add([t.say("withdrawal-received").with("moment", t.moment(&withdrawal.at)).into()])
            .add(session.priced.named(&withdrawal.lines))
            .add(name.map(|name| t.say("mail-withdrawn-by").with("name", name).into()))
    }

    /// Whether the order cost money. Otherwise anyone could use it to email text of their choice for free.
    fn may_repeat_typed_text(&self, order: &Order) -> bool {
        !order.sale.attempt.details.is_costless(!self.seller.public_url.is_loopback())
    }

    fn about(&mut self, order @ Order { sale, session, .. }: &Order) -> &mut Self {
        let t = self.t;
        let page = session
            .iter()
            .map(|session| (t.say("order-view").into(), session.permalink(&self.seller.public_url)));
        self.links.extend(page);
        self.add([t.say("order-number").with("number", order.label()).into()])
            .add((!sale.attempt.details.rail.is_live()).then(|| t.say("mail-test").into()))
    }

    fn itemize(&mut self, order: &Order) -> &mut Self {
        let Some(session) = &order.session else { return self };
        let priced = &session.priced;
        let goods = self.t.rows(priced).into_iter().map(|row| {
            (
                Sum {
                    label: format!("{} × {}", row.quantity, row.title),
                    amount: row.amount,
                    is_total: false,
                },
                row.notes,
            )
        });
        let bill = goods.chain(self.t.sums(priced).into_iter().map(|sum| (sum, Vec::new())));
        let on_one_line = |lines: Vec<String>| lines.iter().map(|line| one_line(line)).collect();
        self.bill = bill
            .map(|(sum, notes)| (Sum { label: one_line(&sum.label), ..sum }, on_one_line(notes)))
            .collect();
        if priced.is_shipped() && !session.hides_address_from_its_payer() && self.may_repeat_typed_text(order)
        {
            self.address = on_one_line(self.t.address(&session.cart));
        }
        self.name_the_pickup(order)
    }

    fn name_the_pickup(&mut self, order: &Order) -> &mut Self {
        if let Some(session) = order.session.as_ref().filter(|_| order.is_collected()) {
            self.address = self.t.pickup(&session.priced).iter().map(|line| one_line(line)).collect();
            self.address_heading = "pickup-address";
        }
        self
    }

    /// Tells the buyer how they get goods that are not shipped to them.
    fn say_what_follows(&mut self, order: &Order) -> &mut Self {
        let (t, downloads) = (self.t, order.downloads(self.seller));
        let end = order.downloads_end(self.seller).filter(|_| !downloads.is_empty());
        let links = downloads
            .into_iter()
            .map(|each| (one_line(&t.say("download").with("item", each.title).to_string()), each.link));
        self.links.splice(..0, links);
        self.add(end.map(|end| t.say("download-until").with("moment", t.moment(&end)).into()))
            .add(
                order
                    .progress()
                    .iter()
                    .any(|line| line.to_deliver() > 0)
                    .then(|| t.say("digital-awaited").into()),
            )
            .add(order.is_collected().then(|| t.say("pickup-wait").into()))
    }

    fn repeat_terms(&mut self, order: &Order) -> &mut Self {
        let Some(session) = &order.session else { return self };
        let t = self.t;
        let can_withdraw = order.progress().iter().any(|line| line.to_withdraw() > 0);
        if let Some(days) = session.priced.withdrawal_days.filter(|_| can_withdraw) {
            let link = (
                t.say("withdrawal-open").into(),
                format!("{}/withdraw", session.permalink(&self.seller.public_url)),
            );
            self.terms.push(Term {
                text: t.say("withdrawal-right").counting(days.get()).into(),
                link: Some(link),
                image: None,
            });
        }
        if session.priced.needs_download_consent() {
            self.terms.push(Term { text: t.say("withdrawal-consented").into(), link: None, image: None });
        }
        self.terms.extend(self.legal.notices(t).into_iter().map(|notice| Term {
            text: notice.text.clone(),
            link: notice.url.as_ref().map(|url| (t.say("read-more").into(), url.to_string())),
            image: notice.image.as_ref().map(ToString::to_string),
        }));
        self
    }

    pub fn text(&self) -> askama::Result<String> {
        Text(self).render()
    }

    pub fn html(&self) -> askama::Result<String> {
        Html(self).render()
    }
}

fn is_digital(order: &Order, parcel: usize) -> bool {
    order
        .session
        .iter()
        .zip(order.shipments().get(parcel))
        .any(|(session, shipment)| session.is_digital(&shipment.lines))
}

/// Escapes line breaks and control characters, so that untrusted text cannot pose as a separate line of the email.
fn one_line(text: &str) -> String {
    escaped(text, &[]).into_owned()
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
