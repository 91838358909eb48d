//! Prices carts in one region of a Medusa shop.

use std::sync::Arc;

use arc_swap::ArcSwap;
use counterfoil_verify::money::Currency;
use jiff::Timestamp;

use super::api::Api;
use super::pricing::{self, Address, Question, Quote};
use super::totals;
use crate::backend::remote::{LocalCopy, PriceCache};
use crate::backend::{Asker, delivery};
use crate::model::{Cart, Code, Country, Destination, Field, Line, Message, Particular, PricedCart, Refusal};

pub(super) struct MedusaShop {
    pub api: Api,
    pub region_id: String,
    pub currency: Currency,
    pub prices: PriceCache<Quote>,
    /// The products, and the countries of the region.
    pub copy: ArcSwap<LocalCopy<Vec<Country>>>,
}

impl MedusaShop {
    /// Prices a cart through Medusa. Returns the priced cart, and the (request, response) pair exchanged with Medusa.
    /// If the lines cannot be sold, the prices come from the local copy of the products, and the pair is `None`.
    pub async fn price(
        &self,
        cart: &Cart,
        asker: Asker,
        now: Timestamp,
    ) -> Result<(PricedCart, Option<(Question, Arc<Quote>)>), Refusal> {
        let copy = self.copy.load_full();
        let mut priced = copy.price_lines(cart, self.currency, now)?;
        if priced.lines.is_empty() || priced.first_error().is_some() {
            return Ok((priced, None));
        }
        let sold_to = |to: &&Destination| to.country().is_some_and(|country| copy.facts.contains(&country));
        let ask = async |to: Option<&Destination>, option: Option<&str>| {
            let question =
                Question::new(&priced.lines, cart, to.filter(sold_to).and_then(Address::of), option);
            let asking = pricing::quote(&self.api, &self.region_id, &question);
            self.prices.quote(&question, asker, asking).await.map(|quote| (question, quote))
        };
        // Only Medusa's response says whether the goods are shipped, and where they can be collected. That decides which
        // address determines the tax.
        let (mut question, mut quote) = match cart.wanted_pickup() {
            Some(_) => ask(None, None).await?,
            None => ask(cart.destination.as_ref(), cart.option.as_ref().map(|id| id.0.as_str())).await?,
        };
        let ships_nothing = |quote: &Arc<Quote>| quote.cart.items.iter().all(|item| !item.requires_shipping);
        let mut offered = priced.clone();
        let all_options = quote.as_ref().and_then(|quote| totals::price_lines(&mut offered, quote));
        offered.pickups =
            all_options.into_iter().flatten().filter(|option| option.location_id().is_some()).collect();
        let uncollected = cart.wanted_pickup().and_then(|_| delivery::collect(&mut offered, cart).err());
        if let Some(pickup) = &offered.delivery {
            (question, quote) = ask(pickup.address.as_deref(), pickup.location_id()).await?;
        } else if cart.billing.is_some() && quote.as_ref().is_some_and(ships_nothing) {
            (question, quote) = ask(cart.billing.as_ref(), None).await?;
        }
        let Some(quote) = quote else {
            self.recount(&priced.lines).await;
            return Ok((copy.unsellable(cart, self.currency, now)?, None));
        };
        let senseless = || {
            tracing::error!(cart = quote.cart.id, "Medusa's amounts for a cart do not add up");
            Code::BackendUnavailable.because("The shop's own system gave terms that do not add up.")
        };
        let mut options = totals::price_lines(&mut priced, &quote).ok_or_else(senseless)?;
        let is_priced =
            offered.delivery.iter().all(|pickup| options.iter().any(|option| option.id == pickup.id));
        options.retain(|option| option.location_id().is_none());
        let has_parcel = priced.lines.iter().any(|line| !line.is_virtual);
        if quote.spans_profiles {
            let why = "These items are shipped in different ways, so buy them in separate checkouts.";
            priced
                .messages
                .push(Message::error("invalid", Field::LINES, why).about(Particular::SeparateCheckouts));
        } else if has_parcel && cart.wanted_pickup().is_some() {
            (priced.pickups, priced.delivery) = (offered.pickups, offered.delivery);
            priced.messages.extend(uncollected);
            (is_priced && (priced.delivery.is_none() || question.place.is_some()))
                .then_some(())
                .ok_or_else(senseless)?;
        } else if has_parcel {
            priced.pickups = offered.pickups;
            let unarranged = delivery::arrange(&mut priced, cart, |_| options, |_| Vec::new()).err();
            priced.messages.extend(unarranged);
        } else if question.place.is_none()
            && cart.taxed_at(false).0.is_some_and(|given| given.country().is_some())
        {
            let why = "This shop does not sell to that country.";
            priced.messages.push(Message::error(
                "address_undeliverable",
                Field::billing("address_country"),
                why,
            ));
        } else if question.place.is_none() {
            priced.messages.push(delivery::billing_country_needed());
        }
        if quote.has_limited_promotion {
            let why = "A promotion on these goods can be had only on the shop's own site, so buy them there.";
            priced.messages.push(Message::error("invalid", Field::LINES, why).about(Particular::OwnSiteOnly));
        }
        totals::add_up(&mut priced, &quote).ok_or_else(senseless)?;
        totals::explain_codes(&mut priced, cart, &quote);
        priced.tax_country = quote
            .cart
            .shipping_address
            .as_ref()
            .and_then(|place| Some(place.country_code.as_ref()?.to_uppercase()));
        Ok((priced, Some((question, quote))))
    }

    pub async fn recount(&self, lines: &[Line]) {
        let copy = self.copy.load_full();
        let listings = lines.iter().filter_map(|line| copy.listings.get(&line.item));
        let products: Vec<_> = listings.map(|listing| listing.variant.product_id()).collect();
        super::copy::recount(&copy, &self.api, &products).await;
    }
}
