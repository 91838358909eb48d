//! Prices carts in a WooCommerce shop.

use std::sync::Arc;

use arc_swap::ArcSwap;
use counterfoil_verify::money::Currency;
use jiff::{SignedDuration, Timestamp};

use super::api::{Api, Error};
use super::carts::{Question, Quote};
use super::products::{self, Facts};
use super::settings::{Place, Settings};
use super::totals::Totals;
use super::wire::{Order, label};
use crate::backend::remote::{LocalCopy, PriceCache};
use crate::backend::{Asker, delivery};
use crate::model::{Cart, Code, Destination, Field, Message, Particular, PricedCart, Refusal};

/// The most lines in a checkout. WooCommerce answers each added line with the whole cart.
const MAX_LINES: usize = 50;

pub(super) struct WooCommerce {
    pub api: Api,
    pub currency: Currency,
    pub prices: PriceCache<Quote>,
    pub copy: ArcSwap<LocalCopy<Facts>>,
    /// This server's URL, if the shop has the plugin. Otherwise buyers are handed over.
    pub seller: Option<String>,
    /// The timeout for one HTTP request.
    pub timeout: SignedDuration,
}

/// A priced cart, with the exchange that priced it unless its lines cannot be sold.
pub(super) type Priced = (PricedCart, Option<(Question, Arc<Quote>)>);

/// Returns the shipping and billing addresses to price a cart for, or `None` if it has none yet.
fn places(cart: &Cart, has_parcel: bool, settings: &Settings) -> Result<Option<[Place; 2]>, Message> {
    let place = |to: Option<&Destination>, field| {
        to.zip(to.and_then(Destination::country))
            .map(|(to, country)| settings.place(to, &country, field))
            .transpose()
    };
    let (to, field) = cart.taxed_at(has_parcel);
    let is_collected = has_parcel && cart.wanted_pickup().is_some();
    let Some(shipping) = (if is_collected { Some(settings.base.clone()) } else { place(to, field)? }) else {
        return Ok(None);
    };
    let billing = place(cart.billing.as_ref().filter(|_| settings.tax_basis == "billing"), Field::billing)?;
    Ok(Some([shipping.clone(), billing.unwrap_or(shipping)]))
}

fn only_on_the_site(why: &str) -> Message {
    Message::error("invalid", Field::LINES, why).about(Particular::OwnSiteOnly)
}

impl WooCommerce {
    /// Prices a cart. With a `tag`, the cart in WooCommerce is made for this checkout alone.
    pub async fn price_cart(
        &self,
        cart: &Cart,
        tag: Option<&str>,
        asker: Asker,
        now: Timestamp,
    ) -> Result<Priced, Refusal> {
        if cart.lines.len() > MAX_LINES {
            return Err(Refusal::invalid(format!("this shop takes at most {MAX_LINES} lines in a checkout")));
        }
        let copy = self.copy.load_full();
        let settings = &copy.facts.settings;
        let mut priced = copy.price_lines(cart, self.currency, now)?;
        if priced.lines.is_empty() || priced.first_error().is_some() {
            return Ok((priced, None));
        }
        let has_parcel = priced.lines.iter().any(|line| !line.is_virtual);
        let (places, mut fault) = places(cart, has_parcel, settings)
            .map_or_else(|fault| (None, Some(fault)), |places| (places, None));
        let rate = cart.wanted_pickup().or(cart.option.as_ref().map(|id| id.0.as_str()));
        let mut question = Question {
            places,
            rate: rate.map(Into::into),
            tag: tag.map(Into::into),
            ..Question::new(&priced.lines, cart, &copy.facts)
        };
        let mut quote = self.quote(&question, asker).await?;
        // A buyer who asks for a pickup and names none gets the only one.
        let rates = quote.iter().flat_map(|quote| &quote.cart.packages).flat_map(|package| &package.rates);
        let pickups: Vec<_> =
            rates.filter(|rate| rate.is_pickup()).map(|rate| rate.rate_id.clone()).collect();
        if let ([only], Some("")) = (pickups.as_slice(), cart.wanted_pickup()) {
            question.rate = Some(only.clone());
            quote = self.quote(&question, asker).await?;
        }
        let Some(quote) = quote else {
            self.recount(&priced).await;
            return Ok((copy.unsellable(cart, self.currency, now)?, None));
        };
        let Some(totals) = Totals::of(&quote.cart, &question, settings, self.currency) else {
            priced.messages.push(only_on_the_site(
                "The shop adds a fee or a gift to these goods, so buy them on its own site.",
            ));
            return Ok((priced, Some((question, quote))));
        };
        let field = cart.taxed_at(has_parcel).1;
        fault = fault.or(quote.bad_part.map(|part| {
            Message::error("invalid", field(part), format!("The shop does not accept that {part}."))
        }));
        let fault = match quote.cart.packages.len() {
            2.. => {
                let why = "These items are shipped in different ways, so buy them in separate checkouts.";
                Some(Message::error("invalid", Field::LINES, why).about(Particular::SeparateCheckouts))
            }
            _ if quote.cart.needs_shipping => arrange(&mut priced, cart, &totals, fault),
            _ if has_parcel => Some(only_on_the_site(
                "The shop has no way to ship these goods, so buy them on its own site.",
            )),
            _ => fault.or(question.places.is_none().then(delivery::billing_country_needed)),
        };
        priced.messages.extend(fault);
        priced.messages.extend(quote.cart.errors.iter().map(|error| match error.code.contains("stock") {
            true => Message::error("out_of_stock", Field::LINES, "The shop cannot sell all of these now."),
            false => only_on_the_site(&label(&error.message)),
        }));
        priced.messages.extend(totals.refused_codes(cart));
        if quote.cart.packages.len() < 2 && totals.add_up(&mut priced).is_none() {
            tracing::error!("WooCommerce's amounts for a cart do not add up");
            return Err(
                Code::BackendUnavailable.because("The shop's own system gave terms that do not add up.")
            );
        }
        priced.tax_country = question.places.as_ref().map(|places| settings.tax_country(Some(places)).into());
        Ok((priced, Some((question, quote))))
    }

    async fn quote(&self, question: &Question, asker: Asker) -> Result<Option<Arc<Quote>>, Refusal> {
        self.prices.quote(question, asker, async { Ok(question.ask(&self.api).await?) }).await
    }

    /// Counts the stock of a cart's goods again. A failure is ignored, because the next refresh corrects the counts.
    pub async fn recount(&self, priced: &PricedCart) {
        self.recount_items(priced.lines.iter().map(|line| line.item.as_str()).collect()).await;
    }

    pub async fn recount_items(&self, items: Vec<&str>) {
        let copy = self.copy.load_full();
        let products: Vec<_> =
            items.iter().filter_map(|id| Some(copy.listings.get(id)?.variant.product_id())).collect();
        if !products.is_empty() {
            copy.set_left(products::count_stock(&self.api, &products).await.into_iter().flatten());
        }
    }

    /// Lists the orders that have changed since `since`, with the time of the latest change. Pages are read newest
    /// first, so a concurrent update may list an order twice, but never hides one.
    pub async fn changed_orders(
        &self,
        since: Timestamp,
        filter: (&str, &str),
    ) -> Result<(Vec<Order>, Option<Timestamp>), Error> {
        // The time must end in Z, or it is read as the shop's local time. With dates_are_gmt too, it is shifted twice.
        let since = format!("{since:.0}");
        let query = [
            ("modified_after", since.as_str()),
            ("orderby", "modified"),
            ("order", "desc"),
            ("_fields", Order::FIELDS),
            filter,
        ];
        let orders: Vec<Order> = self.api.list("wc/v3/orders", &query).await?;
        let newest = orders.iter().map(Order::changed_at).max();
        Ok((orders, newest))
    }
}

/// Selects the shipping option or the pickup, and returns what still prevents that. `fault` is what is wrong with the
/// address, if anything.
fn arrange(priced: &mut PricedCart, cart: &Cart, totals: &Totals, fault: Option<Message>) -> Option<Message> {
    let options;
    (priced.pickups, options) = totals.deliveries();
    match (cart.wanted_pickup(), fault) {
        (Some(_), fault) => fault.or_else(|| delivery::collect(priced, cart).err()),
        (None, None) => delivery::arrange(priced, cart, |_| options, |_| Vec::new()).err(),
        (None, fault) => {
            priced.options = Some(Vec::new());
            fault
        }
    }
}
