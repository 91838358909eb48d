//! How the authorization checks find the offer that a request wants to buy.

use async_trait::async_trait;
use counterfoil_verify::intent::ItemFacts;
use jiff::Timestamp;

use super::Caller;
use crate::model::{Cart, Offer, PricedCart, Refusal, SkuChoice};

/// Finds and confirms the offer that a request wants to buy: a flight's quote, or a shop's checkout.
#[async_trait]
pub(crate) trait OfferSource: Sync {
    /// Returns the offer to buy if this caller may see it, even if it has expired. `in_mandate` is the seller-signed
    /// checkout embedded in the buyer's mandates, if they use the AP2 protocol.
    async fn find(&self, caller: &Caller, in_mandate: Option<&str>) -> Result<Option<Offer>, Refusal>;

    /// Refuses unless the offer is still open and matches what the purchase request says about it.
    fn confirm(&self, offer: &Offer, now: Timestamp) -> Result<(), Refusal>;

    /// Returns a shop's cart and its prices, which are sent to the payment processor with the payment.
    fn goods(&self) -> Option<(&Cart, &PricedCart)> {
        None
    }

    /// Returns what the catalog says about each item of the offer, for an intent to be checked against.
    async fn item_facts(&self) -> Result<Vec<ItemFacts>, Refusal> {
        Ok(Vec::new())
    }

    /// Returns what a person could choose from in place of this offer, with the offer's own items among them.
    async fn choices(&self, _: &Offer) -> Result<Vec<SkuChoice>, Refusal> {
        Ok(Vec::new())
    }
}
