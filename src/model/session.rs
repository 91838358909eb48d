//! A shop's checkout, from its creation to its order.

use std::borrow::Cow;

use counterfoil_verify::jose::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::id::{CorrelationId, QuoteId, SessionToken};
use super::{
    Adjustment, Ap2Receipts, Call, Cart, Code, Fulfillment, OrderChannel, PricedCart, Refusal, Sale,
    SentDetails, Shipment,
};
use crate::util::base_url::BaseUrl;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub quote_id: QuoteId,
    pub id: SessionToken,
    pub checkout_page: SessionToken,
    pub order_page: SessionToken,
    pub correlation_id: CorrelationId,
    /// The profile of the authenticated platform that made it. Without one, its id is its only guard.
    pub owner: Option<Url>,
    /// The host of the profile that its maker named, whether or not it proved that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// Once AP2 has been negotiated, no later profile can do without it.
    pub is_locked: bool,
    /// Rises with every change of terms.
    pub version: u64,
    pub state: SessionState,
    pub expires_at: Timestamp,
    pub cart: Cart,
    /// The terms that were last shown by a write.
    pub priced: PricedCart,
    pub order: Option<PlacedOrder>,
    /// That of the platform which last wrote, for an order that a person places.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<OrderChannel>,
    /// A cart and the checkout that is made from it are one session, so they never differ and are bought once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cart_id: Option<SessionToken>,
    /// Until a checkout is made from it, nobody has seen its `id`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_only_a_cart: bool,
    /// Whether the last payment since it was written failed for want of the cardholder, as with 3-D Secure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_cardholder: bool,
    /// Its maker tagged it as a test, so it is no lost sale.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_tagged: bool,
    /// The details that an unlisted agent may read back. Set when a person pays the checkout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent_details: Option<SentDetails>,
    /// How often a visitor to its page has failed to unmask the buyer's details.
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

/// What a platform is shown of the sale.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PlacedOrder {
    #[serde(flatten)]
    pub channel: OrderChannel,
    pub receipt_jws: String,
    pub ap2_receipts: Option<Ap2Receipts>,
    pub shipments: Vec<Shipment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canceled_at: Option<Timestamp>,
    /// The units of each line that have gone back on sale.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restocked: Vec<u32>,
    /// The hashes of each action's id, and of what it asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<(Digest, Digest)>,
    /// A copy to show, each with the time when it was first told. Sums of money come from the store's own rows.
    #[serde(rename = "reversals")]
    pub adjustments: Vec<(Timestamp, Adjustment)>,
}

impl Session {
    /// One that has expired counts as canceled.
    pub fn state_at(&self, now: Timestamp) -> SessionState {
        if self.state == SessionState::Open && self.expires_at <= now {
            SessionState::Canceled
        } else {
            self.state
        }
    }

    /// As its agent may see it. Only a platform that the merchant lists is told what a person typed.
    pub fn for_its_agent(&self, is_listed: bool) -> Cow<'_, Self> {
        match self.sent_details.as_ref().filter(|_| !is_listed) {
            Some(sent) => Cow::Owned(Self { cart: sent.applied_to(&self.cart), ..self.clone() }),
            None => Cow::Borrowed(self),
        }
    }

    /// Whether a person paid without unmasking the address, and gave an email of their own.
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

    /// How far it has come, or came.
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
        Code::CheckoutClosed.because(format!("The checkout {how}."))
    }

    /// For check 7: it is not closed, and its terms lack nothing.
    pub fn check_can_be_bought(&self, now: Timestamp) -> Result<(), Refusal> {
        if matches!(self.state_at(now), SessionState::Completed | SessionState::Canceled) {
            return Err(self.closed());
        }
        let Some(error) = self.priced.first_error() else { return Ok(()) };
        let code = if error.code == "out_of_stock" { Code::OutOfStock } else { Code::CheckoutIncomplete };
        Err(code.because(&error.content).at_step(7))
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

    /// One that is still open is cancelled, since its totals rest on the address.
    pub fn forget_buyer(&mut self) {
        if self.state == SessionState::Open {
            self.state = SessionState::Canceled;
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

/// About how many bytes a value takes in the store.
pub(crate) fn stored_size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
