//! Holds, pays, releases and reads orders in WooCommerce. Nothing in its own API is idempotent, and its orders ignore
//! stock, so every write goes through our plugin.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use counterfoil_verify::money::Money;
use counterfoil_verify::text::clipped;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::api::{Api, Error};
use super::carts::{Question, Quote};
use super::settings::{Place, Settings};
use super::shop::WooCommerce;
use super::wire::{Fulfillment, Number, Order, Refund};
use crate::backend::remote::holds;
use crate::backend::{Asker, BackendOrders};
use crate::model::id::BackendOrderId;
use crate::model::{
    BackendOrder, BackendOrderChange, BackendOrderStatus, BackendParcel, Cart, Code, Field, PricedCart,
    Refusal, Sale, Text, Tracking,
};

/// The plugin's code for an order whose total is not the one that the buyer agreed to.
const OTHER_TOTAL: &str = "counterfoil_total";

#[derive(Deserialize)]
struct Held {
    id: u64,
    total: Number,
}

/// The items of an order that the plugin has just changed.
#[derive(Deserialize)]
struct Changed {
    items: Vec<String>,
}

/// Whether the shop has our plugin, and whatever it answers.
pub(super) async fn has_plugin(api: &Api) -> Result<bool, Error> {
    match api.get::<IgnoredAny>("wc-counterfoil/v1", &[]).await {
        Err(error) if error.code() == "rest_no_route" => Ok(false),
        answer => answer.map(|_| true),
    }
}

fn address(place: &Place, cart: &Cart, has_street: bool) -> Value {
    let buyer = cart.buyer.clone().unwrap_or_default();
    let to = cart.destination.clone().filter(|_| has_street).unwrap_or_default();
    let is_named = !(Text::is_blank(&to.first_name) && Text::is_blank(&to.last_name));
    let [first_name, last_name] =
        if is_named { [to.first_name, to.last_name] } else { [buyer.first_name, buyer.last_name] };
    json!({
        "first_name": first_name, "last_name": last_name, "phone": to.phone_number.or(buyer.phone_number),
        "address_1": to.street_address, "address_2": to.extended_address,
        "city": place.city, "state": place.state, "postcode": place.postcode, "country": place.country,
    })
}

/// Returns the order's billing address. Where that does not decide the tax, the cart was priced without it.
fn billing_place(cart: &Cart, priced: &PricedCart, priced_for: &Place, settings: &Settings) -> Place {
    let given = cart.billing.as_ref().and_then(|to| settings.place(to, &to.country()?, Field::billing).ok());
    match given {
        _ if settings.tax_basis == "billing" || priced.delivery.is_none() => priced_for.clone(),
        Some(given) if (&given.country, &given.postcode) != (&priced_for.country, &priced_for.postcode) => {
            given
        }
        _ if priced.is_collected() => Place { country: priced_for.country.clone(), ..Place::default() },
        _ => priced_for.clone(),
    }
}

fn order_to_hold(
    cart: &Cart,
    priced: &PricedCart,
    (question, quote): &(Question, Arc<Quote>),
    settings: &Settings,
) -> Option<Value> {
    let [shipping, billing] = question.places.as_ref()?;
    let (is_shipped, billing) = (priced.is_shipped(), billing_place(cart, priced, billing, settings));
    let mut billing =
        address(&billing, cart, is_shipped && billing.postcode == shipping.postcode && !cart.is_gift());
    billing["email"] = cart.email().map(str::trim).into();
    if let Some(buyer) = cart.buyer.as_ref().filter(|buyer| !Text::is_blank(&buyer.last_name)) {
        (billing["first_name"], billing["last_name"]) = (json!(buyer.first_name), json!(buyer.last_name));
    }
    Some(json!({
        "items": question.items,
        "coupons": quote.cart.coupons.iter().map(|coupon| &coupon.code).collect::<Vec<_>>(),
        "rate": priced.delivery.as_ref().map(|chosen| chosen.location_id().unwrap_or(&chosen.id)),
        "shipping": address(shipping, cart, is_shipped),
        "billing": billing,
    }))
}

impl WooCommerce {
    pub async fn call_plugin<T: serde::de::DeserializeOwned>(
        &self,
        action: &str,
        mut body: Value,
    ) -> Result<T, Error> {
        body["seller"] = json!(self.seller);
        match self.api.post(&format!("wc-counterfoil/v1/{action}"), &body).await {
            Err(error) if error.code() == "rest_no_route" => Err(Error::Blocked(
                "the Counterfoil plugin is not active there. Activate it, or set backend.plugin = false"
                    .into(),
            )),
            answer => answer,
        }
    }

    async fn change_order(&self, action: &str, body: Value) -> anyhow::Result<()> {
        let Changed { items } = self.call_plugin(action, body).await?;
        drop(
            tokio::time::timeout(
                self.timeout.unsigned_abs(),
                self.recount_items(items.iter().map(String::as_str).collect()),
            )
            .await,
        );
        Ok(())
    }

    /// Explains why the plugin refused to hold an order, by pricing its cart afresh.
    async fn why_not_held(
        &self,
        error: Error,
        cart: &Cart,
        priced: &PricedCart,
        total: u64,
        now: Timestamp,
    ) -> Refusal {
        let code = error.code();
        if code.contains("stock") {
            self.recount(priced).await;
            return holds::sold_out();
        } else if !matches!(error, Error::Refused(_))
            || matches!(code, "counterfoil_seller" | "counterfoil_disabled")
        {
            return error.into();
        }
        self.prices.forget();
        match self.price_cart(cart, None, Asker::Known, now).await {
            Err(refusal) => refusal,
            Ok((fresh, _)) if fresh.total() != total || fresh.first_error().is_some() => {
                holds::terms_changed()
            }
            _ if code.contains("coupon") => Code::CheckoutIncomplete
                .because("This buyer cannot use one of the codes. Remove it, and try again."),
            _ => {
                tracing::error!(%error, total, "WooCommerce will not make an order of a cart that it priced");
                holds::not_at_these_terms()
            }
        }
    }

    /// Returns an order's parcels, oldest first. Completing an order sends whatever is neither fulfilled nor refunded.
    async fn parcels(&self, order: &Order) -> Result<Vec<BackendParcel>, Error> {
        let route = format!("wc/v3/orders/{}", order.id);
        let mut fulfillments =
            match self.api.get::<Vec<Fulfillment>>(&format!("{route}/fulfillments"), &[]).await {
                // Most shops have this feature off.
                Err(error) if error.code() == "rest_no_route" => Vec::new(),
                found => found?,
            };
        fulfillments.retain(|each| {
            (each.is_fulfilled == true || Number::of(&each.is_fulfilled).count() == 1)
                && each.date_deleted.is_none()
        });
        fulfillments.sort_by_key(|each| each.id);
        let mut unsent: HashMap<_, _> =
            order.line_items.iter().map(|line| (line.id, line.quantity.count())).collect();
        let mut take = |line: u64, wanted: u64| {
            let left = unsent.get_mut(&line)?;
            let units = wanted.min(*left);
            *left -= units;
            let item =
                order.line_items.iter().find(|each| each.id == line)?.meta_data.text("_counterfoil_item")?;
            Some((item.to_owned(), u32::try_from(units).ok().filter(|units| *units > 0)?))
        };
        let mut parcels = Vec::new();
        for Fulfillment { id, meta_data, .. } in &fulfillments {
            let items = meta_data.value("_items").and_then(Value::as_array).into_iter().flatten();
            let units = items.filter_map(|item| {
                take(Number::of(&item["item_id"]).count(), Number::of(&item["qty"]).count())
            });
            let text = |key| meta_data.text(key).map(|text| clipped(text, 60));
            let tracking = Tracking {
                carrier: text("_provider_name").or(text("_shipment_provider")),
                tracking_number: text("_tracking_number"),
                tracking_url: meta_data
                    .text("_tracking_url")
                    .filter(|url| url.len() < 600)
                    .and_then(|url| url.parse().ok()),
            };
            parcels.push(BackendParcel {
                reference: id.to_string(),
                units: units.collect(),
                tracking,
                is_delivered: false,
            });
        }
        if order.date_completed_gmt.is_some() {
            let refunds: Vec<Refund> = if order.refunds.is_empty() {
                Vec::new()
            } else {
                self.api.list(&format!("{route}/refunds"), &[]).await?
            };
            for line in refunds.iter().flat_map(|refund| &refund.line_items) {
                let refunded =
                    line.meta_data.value("_refunded_item_id").map_or(0, |id| Number::of(id).count());
                take(refunded, Number(line.quantity.0.map(|units| units.abs())).count());
            }
            let units = order.line_items.iter().filter_map(|line| take(line.id, u64::MAX)).collect();
            let tracking = Tracking { carrier: None, tracking_number: None, tracking_url: None };
            parcels.push(BackendParcel {
                reference: "completed".into(),
                units,
                tracking,
                is_delivered: false,
            });
        }
        Ok(parcels)
    }
}

#[async_trait]
impl BackendOrders for WooCommerce {
    fn name(&self) -> &'static str {
        "WooCommerce"
    }

    fn longest_call(&self) -> SignedDuration {
        holds::longest_call(self.timeout)
    }

    async fn hold(
        &self,
        backend_order: &BackendOrder,
        cart: &Cart,
        priced: &PricedCart,
    ) -> Result<String, Refusal> {
        let total = Money::new(priced.total() + priced.rounding.unwrap_or(0), self.currency)
            .map_err(Refusal::invalid)?;
        let (today, asked) = self.price_cart(cart, None, Asker::Known, backend_order.opened_at).await?;
        let asked = asked.ok_or_else(holds::sold_out)?;
        let order = order_to_hold(cart, priced, &asked, &self.copy.load().facts.settings)
            .filter(|_| today.total() == total.minor());
        let mut order = order.ok_or_else(holds::terms_changed)?;
        order["key"] = json!(backend_order.id);
        order["order_id"] = json!(backend_order.quote_id.order());
        (order["total"], order["currency"]) = (total.major().to_string().into(), self.currency.code().into());
        let error = match self.call_plugin::<Held>("hold", order).await {
            Ok(held) if held.total.money(self.currency) == Some(total) => return Ok(held.id.to_string()),
            Ok(_) => Error::Refused(super::wire::Complaint {
                code: OTHER_TOTAL.into(),
                message: "its order has another total".into(),
                data: Value::Null,
            }),
            Err(error) => error,
        };
        Err(self.why_not_held(error, cart, priced, total.minor(), backend_order.opened_at).await)
    }

    async fn release(&self, backend_order: &BackendOrder) -> anyhow::Result<()> {
        self.change_order("release", json!({"key": backend_order.id})).await
    }

    async fn confirm(&self, backend_order: &BackendOrder, sale: &Sale) -> anyhow::Result<()> {
        let payment = json!({
            "key": backend_order.id,
            "amount": sale.amount().major().to_string(),
            "payment_id": sale.proof.payment,
            "receipt": sale.proof.receipt_jws,
            "livemode": sale.attempt.details.rail.is_live(),
        });
        self.change_order("pay", payment).await
    }

    async fn read(&self, reference: &str) -> anyhow::Result<Option<BackendOrderStatus>> {
        let order = match self
            .api
            .get::<Order>(&format!("wc/v3/orders/{reference}"), &[("_fields", Order::FIELDS)])
            .await
        {
            Err(error) if error.code() == "woocommerce_rest_shop_order_invalid_id" => return Ok(None),
            found => found?,
        };
        let minor = |amount: Number| {
            let money = Number(amount.0.map(|amount| amount.abs())).money(self.currency);
            money.map(Money::minor).context("an amount of its order cannot be read")
        };
        let paid = order.meta_data.value("_counterfoil_paid").filter(|_| order.date_paid_gmt.is_some());
        // A held order that staff trash counts as canceled. A paid one may just have been tidied away.
        let is_trashed = order.status == "trash";
        if is_trashed && paid.is_some() {
            return Ok(None);
        }
        let refunds: Vec<_> =
            order.refunds.iter().map(|refund| minor(refund.total)).collect::<Result<_, _>>()?;
        Ok(Some(BackendOrderStatus {
            is_canceled: order.status == "cancelled" || is_trashed,
            paid: paid.map_or(Ok(0), |paid| minor(Number::of(paid)))?,
            refunded: refunds.into_iter().fold(0, u64::saturating_add),
            parcels: if is_trashed { Vec::new() } else { self.parcels(&order).await? },
        }))
    }

    async fn changes(
        &self,
        since: Timestamp,
    ) -> anyhow::Result<(Vec<BackendOrderChange>, Option<Timestamp>)> {
        let (orders, newest) = self.changed_orders(since, ("created_via", "counterfoil")).await?;
        let change = |order: &Order| {
            Some(BackendOrderChange {
                backend_order: BackendOrderId(order.meta_data.text("_counterfoil_key")?.into()),
                reference: order.id.to_string(),
                at: order.changed_at(),
                bears_our_name: order.meta_data.text("_counterfoil_seller") == self.seller.as_deref(),
            })
        };
        Ok((orders.iter().filter_map(change).collect(), newest))
    }
}
