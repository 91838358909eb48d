//! Sends a buyer to WooCommerce's own checkout, and finds the order that they place there.
//!
//! The link carries a cart, and never a pending order, so nobody can fill the shop with those. WooCommerce's order
//! attribution copies the link's `utm_content` to the order, which is how the order is found.

use async_trait::async_trait;
use jiff::Timestamp;
use url::Url;

use super::products::numeric_id;
use super::shop::WooCommerce;
use super::wire::{Order, label};
use crate::backend::{Asker, HandOver};
use crate::model::{Cart, Refusal, ShopOrder, TaggedOrder};

const SOURCE: &str = "counterfoil";
/// The statuses of an order that the buyer has finished placing. One that is on hold waits for a bank transfer.
const PLACED: [&str; 3] = ["on-hold", "processing", "completed"];

#[async_trait]
impl HandOver for WooCommerce {
    async fn link(&self, cart: &Cart, tag: &str, asker: Asker, now: Timestamp) -> Result<Url, Refusal> {
        let (priced, asked) = self.price_cart(cart, Some(tag), asker, now).await?;
        let copy = self.copy.load();
        let link = match asked {
            Some((_, quote)) => Url::parse_with_params(
                &format!("{}/", self.api.url),
                [
                    ("page_id", copy.facts.settings.checkout_page.to_string().as_str()),
                    ("session", &quote.token),
                    ("utm_source", SOURCE),
                    ("utm_medium", "agent"),
                    ("utm_content", tag),
                ],
            ),
            // The goods cannot be bought now, and the product's own page says why.
            None => {
                let at_fault = priced.first_error().and_then(|error| error.field.line_index());
                let line = priced.lines.get(at_fault.unwrap_or(0));
                let page = line.and_then(|line| copy.listings.get(&line.item)?.variant.link.as_deref());
                page.unwrap_or(self.api.url.as_str()).parse()
            }
        };
        link.map_err(|_| Refusal::crashed())
    }

    async fn tagged_orders(&self, since: Timestamp) -> anyhow::Result<(Vec<TaggedOrder>, Option<Timestamp>)> {
        let (orders, newest) = self.changed_orders(since, ("status", &PLACED.join(","))).await?;
        Ok((orders.iter().rev().filter_map(|order| self.tagged(order)).collect(), newest))
    }
}

impl WooCommerce {
    fn tagged(&self, order: &Order) -> Option<TaggedOrder> {
        let attribution = |name: &str| order.meta_data.text(&format!("_wc_order_attribution_utm_{name}"));
        (attribution("source")? == SOURCE && PLACED.contains(&order.status.as_str())).then_some(())?;
        let copy = self.copy.load();
        let mut items = Vec::new();
        for line in &order.line_items {
            let id = if line.variation_id > 0 { line.variation_id } else { line.product_id };
            let listed = copy
                .listings
                .siblings(&line.product_id.to_string())
                .iter()
                .map(|listing| &listing.variant.id);
            items.extend(listed.filter(|listed| numeric_id(listed) == id).cloned().chain([id.to_string()]));
        }
        let number = order.number.as_str().map_or_else(|| order.id.to_string(), label);
        Some(TaggedOrder {
            tag: attribution("content")?.into(),
            order: ShopOrder {
                number: counterfoil_verify::text::clipped(&number, 60),
                total: order.total.money(order.currency.parse().ok()?)?,
                is_paid: order.date_paid_gmt.is_some(),
            },
            items,
        })
    }
}
