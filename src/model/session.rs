//! The stored state of a shop checkout, from its creation until it becomes an order.

use std::borrow::Cow;

use counterfoil_verify::jose::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::id::{CorrelationId, QuoteId, SessionToken};
use super::{
    Adjustment, Ap2Receipts, Call, Cart, Cause, Code, Country, Field, Fulfillment, Message, OrderChannel,
    PricedCart, Refusal, Sale, SentDetails, Shipment, ShopOrder, UndoneParcel, Withdrawal,
};
use crate::util::base_url::BaseUrl;

/// A shop checkout, with its cart, its prices and, once it is paid, its order.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub quote_id: QuoteId,
    pub id: SessionToken,
    pub checkout_page: SessionToken,
    pub order_page: SessionToken,
    pub correlation_id: CorrelationId,
    /// The profile URL that identifies the authenticated agent platform that created the checkout. If `None`, the
    /// checkout is protected only by the secrecy of its id.
    pub owner: Option<Url>,
    /// Whether the merchant listed `owner` when it became the owner.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_owner_listed: bool,
    /// The host name of the agent platform that the checkout's creator claimed to be, whether or not
    /// that was authenticated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// Whether completing this checkout requires the buyer's signed authorizations (AP2 mandates). Once the agent
    /// platform has agreed to use them, later requests must use them too.
    pub is_locked: bool,
    /// The checkout's version number, which increases whenever its terms change.
    pub version: u64,
    pub state: SessionState,
    pub expires_at: Timestamp,
    pub cart: Cart,
    /// The prices and totals that the last create or update request returned.
    pub priced: PricedCart,
    pub order: Option<PlacedOrder>,
    /// The order that the buyer placed at the shop's own checkout, in place of `order`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shop_order: Option<ShopOrder>,
    /// The protocol version and webhook URL of the agent platform that last updated the checkout. They are used for
    /// order updates if a person, rather than the platform, places the order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<OrderChannel>,
    /// The cart's id, if this checkout began as a cart. The cart and the checkout share one record, so they always
    /// match and can be bought only once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cart_id: Option<SessionToken>,
    /// Whether this record is still a cart that has not been turned into a checkout. Until then, the
    /// caller knows only its cart id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_only_a_cart: bool,
    /// Whether the latest payment since the checkout was last updated failed because the cardholder must authenticate,
    /// as with 3-D Secure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_cardholder: bool,
    /// Whether the checkout's creator tagged it as a test, so that it is not counted as a lost sale.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_tagged: bool,
    /// The buyer's contact details that the agent itself supplied, saved when a person pays for the checkout. The agent
    /// may read back only these, unless the merchant has listed its platform in the configuration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent_details: Option<SentDetails>,
    /// The number of wrong guesses that visitors to the checkout page have made when trying to
    /// unmask the buyer's details.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrong_guesses: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SessionState {
    Open,
    Paying,
    Completed,
    Canceled,
}

/// The order data of a completed checkout, as shown to the agent platform: receipts, shipments, refunds and disputes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PlacedOrder {
    #[serde(flatten)]
    pub channel: OrderChannel,
    pub receipt_jws: String,
    pub ap2_receipts: Option<Ap2Receipts>,
    pub shipments: Vec<Shipment>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undone: Vec<UndoneParcel>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawals: Vec<Withdrawal>,
    /// Whether staff have changed the address that the buyer gave.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_readdressed: bool,
    /// When the order's files could first be downloaded, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub downloadable_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canceled_at: Option<Timestamp>,
    /// The number of units that have gone back on sale, for each line in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restocked: Vec<u32>,
    /// The merchant's actions on this order, such as shipping it, kept to recognize retries. Each pair is the hash of
    /// the action's id, then the hash of its request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<(Digest, Digest)>,
    /// A display copy of the order's refunds and disputes, each with the time when it was first recorded. Money
    /// calculations use the database's adjustment rows instead.
    #[serde(rename = "reversals")]
    pub adjustments: Vec<(Timestamp, Adjustment)>,
}

/// A note that staff wrote on an order. Neither the buyer nor the platform sees it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Note {
    pub at: Timestamp,
    pub by: String,
    pub text: String,
}

impl PlacedOrder {
    /// Returns the number of the parcel at `index` in `shipments`. The numbers of undone parcels are skipped.
    pub fn parcel_number(&self, index: usize) -> usize {
        (1..)
            .filter(|number| self.undone.iter().all(|undone| undone.number != *number))
            .nth(index)
            .unwrap_or(0)
    }
}

impl Session {
    /// Returns each parcel with its number.
    pub fn parcels(&self) -> impl Iterator<Item = (usize, &Shipment)> {
        self.order.iter().flat_map(|order| {
            order.shipments.iter().enumerate().map(|(index, shipment)| (order.parcel_number(index), shipment))
        })
    }

    /// Returns the country whose tax applies, and the region if that country's addresses need one.
    pub fn tax_place(&self) -> (Option<String>, Option<String>) {
        let address = self.priced.pickup_address().or(self.cart.taxed_at(self.priced.is_shipped()).0);
        let country = address.and_then(|address| address.country());
        let region = || {
            let country = country.as_ref().filter(|country| country.needs_region())?;
            Some(country.region(&address?.address_region.as_ref()?.0)?.to_owned())
        };
        let region = self.priced.tax_region.clone().or_else(region);
        (self.priced.tax_country.clone().or(country.map(|country| country.as_str().into())), region)
    }

    /// Returns the checkout's state at `now`. An open checkout that has expired counts as canceled.
    pub fn state_at(&self, now: Timestamp) -> SessionState {
        if self.state == SessionState::Open && self.expires_at <= now {
            SessionState::Canceled
        } else {
            self.state
        }
    }

    /// Returns the checkout as the buyer's agent may see it. Contact details that a person typed are hidden, unless the
    /// merchant has listed the agent's platform in the configuration (`is_listed`).
    pub fn for_its_agent(&self, is_listed: bool) -> Cow<'_, Self> {
        match self.sent_details.as_ref().filter(|_| !is_listed) {
            Some(sent) => Cow::Owned(Self { cart: sent.applied_to(&self.cart), ..self.clone() }),
            None => Cow::Borrowed(self),
        }
    }

    /// Whether the shipping address must be hidden from the person who paid. True if the agent supplied the address,
    /// and the payer left it masked and used an email other than the one that the agent sent.
    pub fn hides_address_from_its_payer(&self) -> bool {
        let sent = self.sent_details.as_ref().map(|sent| sent.applied_to(&self.cart));
        self.cart.disclosure.is_masked() && sent.is_some_and(|sent| sent.has_street() && !sent.has_email())
    }

    pub fn continue_url(&self, seller: &BaseUrl) -> String {
        format!("{seller}/shop/checkout/{}", self.checkout_page.reveal())
    }

    pub fn shipments(&self) -> &[Shipment] {
        self.order.as_ref().map_or(&[], |order| &order.shipments)
    }

    /// Returns a label for how far the checkout has progressed, such as `cart`, `ready`, `bought`
    /// or its first error's code.
    pub fn stage(&self) -> &str {
        match self.state {
            SessionState::Completed => "bought",
            SessionState::Paying => "being_paid",
            SessionState::Canceled => "canceled",
            SessionState::Open if self.is_only_a_cart => "cart",
            SessionState::Open => self.priced.first_error().map_or("ready", |error| &error.code),
        }
    }

    pub fn permalink(&self, seller: &BaseUrl) -> String {
        format!("{seller}/shop/order/{}", self.order_page.reveal())
    }

    pub fn closed(&self) -> Refusal {
        let how =
            if self.state == SessionState::Completed { "is completed" } else { "is canceled or has expired" };
        Code::CheckoutClosed.stating(format!("The checkout {how}."))
    }

    /// Returns an error if the checkout is completed, canceled or expired, or still has an error message, such as an
    /// item being out of stock.
    pub fn check_can_be_bought(&self, now: Timestamp) -> Result<(), Refusal> {
        if matches!(self.state_at(now), SessionState::Completed | SessionState::Canceled) {
            return Err(self.closed());
        }
        let Some(error) = self.priced.first_error() else { return Ok(()) };
        let code = if error.code == "out_of_stock" { Code::OutOfStock } else { Code::CheckoutIncomplete };
        Err(code
            .because(error.content.clone())
            .at_step(7)
            .with(|details| details.cause = self.cause_of(error)))
    }

    /// Returns the cause of refusing this checkout for one of its errors.
    fn cause_of(&self, error: &Message) -> Cause {
        let mut lines = self.priced.lines.iter().enumerate();
        let line = lines.find(|(index, _)| error.field == Field::line(*index)).map(|(_, line)| line);
        let country = self.cart.place().0.filter(Country::exists);
        let sentence = match (error.code.as_str(), line, country) {
            ("out_of_stock", Some(line), _) => {
                format!("The shop cannot supply {} of {}.", line.quantity, line.title)
            }
            ("address_undeliverable", _, Some(country)) => {
                format!("The shop cannot deliver this order to {}.", country.as_str())
            }
            (code, ..) => format!("The checkout has the error {code} at {}.", error.field.as_str()),
        };
        Cause { sentence: sentence.into(), item_id: line.map(|line| line.item.clone()), ..Cause::default() }
    }

    pub fn describe(&self, call: &mut Call) {
        call.correlate_with(&self.correlation_id);
        call.facts.quote_id = Some(self.quote_id.clone());
        call.facts.amount = Some(self.priced.total());
        call.facts.currency = Some(self.priced.currency);
    }

    pub fn completed(mut self, Sale { attempt, proof }: &Sale) -> Self {
        let Fulfillment::Stock(stock) = &attempt.details.fulfillment else { return self };
        self.cart.instruments = stock.instrument.as_deref().into_iter().cloned().collect();
        let order = PlacedOrder {
            channel: stock.channel.clone(),
            receipt_jws: proof.receipt_jws.clone(),
            ap2_receipts: proof.ap2.clone(),
            shipments: Vec::new(),
            undone: Vec::new(),
            notes: Vec::new(),
            withdrawals: Vec::new(),
            is_readdressed: false,
            downloadable_at: self
                .priced
                .lines
                .iter()
                .any(|line| !line.files.is_empty())
                .then_some(attempt.at),
            canceled_at: None,
            restocked: Vec::new(),
            actions: Vec::new(),
            adjustments: Vec::new(),
        };
        Self { state: SessionState::Completed, order: Some(order), ..self }
    }

    pub fn is_forgotten(&self) -> bool {
        let Cart { buyer, destination, other_destinations, .. } = &self.cart;
        self.state != SessionState::Open
            && buyer.is_none()
            && destination.is_none()
            && other_destinations.is_empty()
    }

    /// Whether any parcel has or had a tracking number or link, which `forget_buyer` would erase.
    pub fn has_tracking(&self) -> bool {
        let undone = self.order.iter().flat_map(|order| &order.undone).map(|parcel| &parcel.shipment);
        let parcels = self.shipments().iter().chain(undone);
        let mut all = parcels
            .flat_map(|parcel| parcel.corrected.iter().map(|(then, _)| then).chain([&parcel.tracking]));
        all.any(|tracking| tracking.tracking_number.is_some() || tracking.tracking_url.is_some())
    }

    /// Erases the buyer's personal details. An open checkout is also canceled, because its totals
    /// depend on the address.
    pub fn forget_buyer(&mut self) {
        if self.state == SessionState::Open {
            self.state = SessionState::Canceled;
        }
        if let (country, region) = self.tax_place()
            && let Some(order) = &mut self.order
        {
            (self.priced.tax_country, self.priced.tax_region) = (country, region);
            order.notes.clear();
            order.withdrawals.iter_mut().for_each(|withdrawal| withdrawal.name.clear());
            // A carrier can tell the recipient from a tracking number.
            let undone = order.undone.iter_mut().map(|parcel| &mut parcel.shipment);
            for Shipment { tracking, corrected, .. } in order.shipments.iter_mut().chain(undone) {
                for tracking in corrected.iter_mut().map(|(then, _)| then).chain([tracking]) {
                    (tracking.tracking_number, tracking.tracking_url) = (None, None);
                }
            }
        }
        self.cart.forget_buyer();
        self.sent_details = None;
    }

    pub fn record_adjustment(&mut self, found: &Adjustment, now: Timestamp) {
        let Some(order) = &mut self.order else { return };
        match order.adjustments.iter_mut().find(|(_, known)| known.id == found.id) {
            Some((_, known)) => *known = found.clone(),
            None => order.adjustments.push((now, found.clone())),
        }
    }
}

/// Returns roughly how many bytes a value takes in the database: the length of its JSON.
pub(crate) fn stored_size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
