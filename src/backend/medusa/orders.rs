//! Creates, confirms, cancels and reads orders in Medusa. Few Medusa calls are idempotent, so each step reads the
//! current state before it writes.
//!
//! Orders start as admin draft orders. Creating one from a cart would need a payment provider that takes no money to be
//! enabled in the region, which would let anyone place an unpaid order from the storefront.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use counterfoil_verify::jose::json::without_nulls;
use counterfoil_verify::text::clipped;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::Error;
use super::pricing::{Question, Quote};
use super::shop::MedusaShop;
use super::wire::{self, Amount};
use crate::backend::remote::holds;
use crate::backend::{Asker, BackendOrders};
use crate::model::id::BackendOrderId;
use crate::model::{
    BackendOrder, BackendOrderChange, BackendOrderStatus, BackendParcel, Cart, PricedCart, Refusal, Sale,
    Text, Tracking,
};
use crate::util::clock;

const FIELDS: &str = "id,status,metadata,*items,*items.detail,*fulfillments,*fulfillments.labels,*fulfillments.items,*payment_collections,*payment_collections.payments,*payment_collections.payments.refunds";
const PAGE: usize = 100;
/// The allowed difference between Medusa's clock and this server's.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_hours(1);

pub(super) struct MedusaOrders {
    pub shop: Arc<MedusaShop>,
    pub seller: String,
    /// The timeout for a single HTTP request to Medusa.
    pub timeout: SignedDuration,
}

/// A Medusa response that contains one order or draft order.
#[derive(Deserialize)]
struct One<T> {
    #[serde(alias = "draft_order")]
    order: T,
}

/// A Medusa order's id and total.
#[derive(Deserialize)]
struct Totalled {
    id: String,
    total: Amount,
}

/// A Medusa response that contains a page of orders or draft orders.
#[derive(Deserialize)]
struct Listed {
    #[serde(alias = "draft_orders")]
    orders: Vec<Marked>,
}

/// A Medusa order in a list, with the metadata that shows whether Counterfoil created it.
#[derive(Deserialize)]
struct Marked {
    id: String,
    updated_at: Timestamp,
    /// The order's metadata. It is untyped, because orders that Counterfoil did not create can have any value here.
    metadata: Value,
}

/// Returns the discounted shipping price of a cart that Medusa priced, or `None` if no promotion applies to shipping.
/// Discounted shipping is added by editing the draft order, because a new draft would be discounted a second time.
fn promoted_shipping(Quote { cart, .. }: &Quote) -> Option<Amount> {
    let method = cart.shipping_methods.iter().find(|method| !method.adjustments.is_empty())?;
    Some(Amount(
        cart.shipping_total.0 - if method.is_tax_inclusive { 0.0 } else { cart.shipping_tax_total.0 },
    ))
}

impl MedusaOrders {
    async fn order(&self, id: &str) -> Result<Option<wire::Order>, Error> {
        match self.shop.api.get::<One<_>>(&format!("/admin/orders/{id}"), &[("fields", FIELDS)]).await {
            Err(Error::NotFound(_)) => Ok(None),
            found => found.map(|One { order }| Some(order)),
        }
    }

    /// Lists the Medusa orders at the API `path` that Counterfoil created and that changed since `since`. Also returns
    /// the time of the latest change to any order. Pages are read newest first, so a concurrent update may list an
    /// order twice but never hides one.
    async fn changed(
        &self,
        path: &str,
        since: Timestamp,
    ) -> Result<(Vec<BackendOrderChange>, Option<Timestamp>), Error> {
        let mut ours = Vec::new();
        let mut newest = None;
        let since = since.to_string();
        let limit = PAGE.to_string();
        for offset in (0..).step_by(PAGE).map(|offset: usize| offset.to_string()) {
            let query = [
                ("fields", "id,metadata,updated_at"),
                ("order", "-updated_at"),
                ("updated_at[$gte]", &since),
                ("limit", &limit),
                ("offset", &offset),
            ];
            let page = self.shop.api.get::<Listed>(path, &query).await?.orders;
            newest = newest.max(page.first().map(|order| order.updated_at));
            ours.extend(page.iter().filter_map(|order| {
                let backend_order =
                    BackendOrderId(order.metadata["counterfoil_booking"].as_str()?.replace('\0', ""));
                let bears_our_name = order.metadata["counterfoil_seller"] == self.seller;
                Some(BackendOrderChange {
                    backend_order,
                    reference: order.id.clone(),
                    at: order.updated_at,
                    bears_our_name,
                })
            }));
            if page.len() < PAGE {
                break;
            }
        }
        Ok((ours, newest))
    }

    fn draft(
        &self,
        backend_order: &BackendOrder,
        cart: &Cart,
        priced: &PricedCart,
        (question, quote): &(Question, Arc<Quote>),
    ) -> Value {
        let buyer = cart.buyer.clone().unwrap_or_default();
        let to = priced
            .pickup_address()
            .or(cart.taxed_at(priced.options.is_some()).0)
            .cloned()
            .unwrap_or_default();
        let is_named = !(Text::is_blank(&to.first_name) && Text::is_blank(&to.last_name));
        let names =
            if is_named { [to.first_name, to.last_name] } else { [buyer.first_name, buyer.last_name] };
        let address = question.place.as_ref().map(|place| {
            without_nulls(json!({
                "first_name": names[0], "last_name": names[1], "phone": to.phone_number.or(buyer.phone_number),
                "address_1": to.street_address, "address_2": to.extended_address, "city": place.city,
                "province": place.province, "postal_code": place.postal_code, "country_code": place.country_code,
            }))
        });
        // In a region with one country, Medusa taxes a cart with no address as if it were shipped to that country.
        let taxed_in = quote.cart.shipping_address.as_ref().and_then(|address| address.country_code.as_ref());
        // Send the net price: a new draft adds tax to its shipping, even if the region's prices include tax.
        let net = Amount(quote.cart.shipping_total.0 - quote.cart.shipping_tax_total.0);
        let shipping = priced
            .delivery
            .iter()
            .filter(|_| promoted_shipping(quote).is_none())
            .map(|option| json!({"name": option.title, "shipping_option_id": option.location_id().unwrap_or(&option.id), "amount": net}));
        without_nulls(json!({
            "region_id": self.shop.region_id,
            "sales_channel_id": quote.cart.sales_channel_id,
            "email": cart.email().map(str::trim).filter(|email| email.contains('@')),
            "shipping_address": address.or(taxed_in.map(|country| json!({"country_code": country}))),
            "items": question.wire_items(),
            "shipping_methods": shipping.collect::<Vec<_>>(),
            "metadata": {"counterfoil_seller": self.seller, "counterfoil_booking": backend_order.id, "counterfoil_order_id": backend_order.quote_id.order()},
        }))
    }

    /// Creates a draft order in Medusa with the quote's discounts, and converts it to an order only if its total equals
    /// `total`. Returns (Medusa's order id, Medusa's total in minor units).
    async fn place(
        &self,
        draft: &Value,
        priced: &PricedCart,
        quote: &Quote,
        total: u64,
    ) -> Result<(String, Option<u64>), Error> {
        let api = &self.shop.api;
        let mut order = api.post::<One<Totalled>>("/admin/draft-orders", draft).await?.order;
        let path = format!("/admin/draft-orders/{}", order.id);
        let nothing = json!({});
        let adjustments = quote.cart.items.iter().flat_map(|item| &item.taxable.adjustments);
        let codes: BTreeSet<_> = adjustments.filter_map(|adjustment| adjustment.code.as_ref()).collect();
        let shipping = priced.delivery.as_ref().zip(promoted_shipping(quote));
        if !codes.is_empty() || shipping.is_some() {
            api.act(&format!("{path}/edit"), &nothing).await?;
            // Add codes in an edit. Medusa applies a new draft's codes before calculating tax, which is wrong for
            // tax-inclusive prices.
            if !codes.is_empty() {
                api.act(&format!("{path}/edit/promotions"), &json!({"promo_codes": codes})).await?;
            }
            if let Some((option, amount)) = shipping {
                let method = json!({"shipping_option_id": option.location_id().unwrap_or(&option.id), "custom_amount": amount});
                api.act(&format!("{path}/edit/shipping-methods"), &method).await?;
            }
            api.act(&format!("{path}/edit/confirm"), &nothing).await?;
            order = api.get::<One<Totalled>>(&path, &[]).await?.order;
        }
        self.convert_if_right(order, total).await
    }

    async fn convert_if_right(
        &self,
        mut order: Totalled,
        total: u64,
    ) -> Result<(String, Option<u64>), Error> {
        if order.total.minor(self.shop.currency) == Some(total) {
            let path = format!("/admin/draft-orders/{}/convert-to-order", order.id);
            order = self.shop.api.post::<One<Totalled>>(&path, &json!({})).await?.order;
        }
        Ok((order.id, order.total.minor(self.shop.currency)))
    }

    /// Replaces a Medusa draft order's promotions with the cart's discounted unit prices, and converts it to an order
    /// if its total then equals `total`. Returns (Medusa's order id, Medusa's total in minor units).
    ///
    /// Medusa evaluates promotions differently for drafts: it cannot check a minimum spend, and some releases apply a
    /// shipping discount twice.
    async fn carry_discounts(
        &self,
        id: &str,
        quote: &Quote,
        total: u64,
    ) -> Result<(String, Option<u64>), Error> {
        #[derive(Deserialize)]
        struct Draft {
            items: Vec<Item>,
            #[serde(default)]
            promotions: Vec<Option<wire::Promotion>>,
        }
        #[derive(Deserialize)]
        struct Item {
            id: String,
            variant_id: String,
            quantity: f64,
        }
        let api = &self.shop.api;
        let path = format!("/admin/draft-orders/{id}");
        let draft = api.get::<One<Draft>>(&path, &[("fields", "id,*items,promotions.code")]).await?.order;
        api.act(&format!("{path}/edit"), &json!({})).await?;
        let codes: Vec<_> = draft.promotions.iter().flatten().map(|promotion| &promotion.code).collect();
        if !codes.is_empty() {
            api.delete_with(&format!("{path}/edit/promotions"), &json!({"promo_codes": codes})).await?;
        }
        for Item { id, variant_id, quantity } in &draft.items {
            let discounted = |item: &&wire::CartItem| {
                item.variant_id == *variant_id && !item.taxable.adjustments.is_empty()
            };
            if let Some(item) = quote.cart.items.iter().find(discounted) {
                let amount =
                    item.total.0 - if item.taxable.is_tax_inclusive { 0.0 } else { item.tax_total.0 };
                let line = json!({"quantity": quantity, "unit_price": amount / quantity, "compare_at_unit_price": item.unit_price});
                api.act(&format!("{path}/edit/items/item/{id}"), &line).await?;
            }
        }
        api.act(&format!("{path}/edit/confirm"), &json!({})).await?;
        self.convert_if_right(api.get::<One<Totalled>>(&path, &[]).await?.order, total).await
    }

    async fn undo(&self, id: &str) -> Result<(), Error> {
        let api = &self.shop.api;
        let Some(order) = self.order(id).await? else { return Ok(()) };
        match order.status.as_str() {
            "canceled" => return Ok(()),
            "draft" => return api.delete(&format!("/admin/draft-orders/{id}")).await,
            _ => api.act(&format!("/admin/orders/{id}/cancel"), &json!({})).await?,
        }
        let products: Vec<_> = order.items.iter().filter_map(|item| item.product_id.as_deref()).collect();
        super::copy::recount(&self.shop.copy.load_full(), api, &products).await;
        Ok(())
    }

    async fn mark_paid(&self, order: &wire::Order, sale: &Sale) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Made {
            payment_collection: Id,
        }
        #[derive(Deserialize)]
        struct Id {
            id: String,
        }
        let api = &self.shop.api;
        let amount = sale.amount();
        let record = async |collection: &str| {
            api.act(
                &format!("/admin/orders/{}", order.id),
                &json!({"metadata": {wire::Order::OUR_COLLECTION: collection}}),
            )
            .await
        };
        // A payment for a different amount was collected by staff for something else.
        if let Some(payment) = order
            .our_payment()
            .filter(|payment| payment.amount.minor(amount.currency()) == Some(amount.minor()))
        {
            return match payment.captured_at {
                Some(_) => Ok(()),
                None => api.act(&format!("/admin/payments/{}/capture", payment.id), &json!({})).await,
            };
        }
        let mut usable = None;
        // Editing a draft leaves a payment collection for the unrounded total. Delete it, or the order would look
        // partly paid.
        for collection in order.payment_collections.iter().filter(|each| each.payments.is_empty()) {
            match collection.status == "not_paid"
                && collection.amount.exactly(amount.currency()) == Some(amount)
            {
                true if usable.is_none() => usable = Some(collection.id.clone()),
                _ => api.delete(&format!("/admin/payment-collections/{}", collection.id)).await?,
            }
        }
        let id = match usable {
            _ if amount.minor() == 0 => return record("none").await,
            Some(id) => id,
            None => {
                let body = json!({"order_id": order.id, "amount": Amount::of(amount)});
                api.post::<Made>("/admin/payment-collections", &body).await?.payment_collection.id
            }
        };
        record(&id).await?;
        api.act(&format!("/admin/payment-collections/{id}/mark-as-paid"), &json!({"order_id": order.id}))
            .await
    }

    /// Runs `work`, a series of Medusa calls for one order, with a timeout. The work then ends before this task's
    /// exclusive lease on that order expires.
    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let late = |_| Error::Unavailable("it is too slow".into());
        tokio::time::timeout((self.longest_call() - self.timeout).unsigned_abs(), work).await.map_err(late)?
    }
}

#[async_trait]
impl BackendOrders for MedusaOrders {
    fn name(&self) -> &'static str {
        "Medusa"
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
        let total = priced.total() + priced.rounding.unwrap_or(0);
        let (today, asked) = self.shop.price(cart, Asker::Known, backend_order.opened_at).await?;
        let asked = asked.ok_or_else(holds::sold_out)?;
        if today.total() != total {
            return Err(holds::terms_changed());
        }
        let mut has_changed = false;
        let place = async {
            let (id, theirs) =
                self.place(&self.draft(backend_order, cart, priced, &asked), priced, &asked.1, total).await?;
            if theirs == Some(total) {
                return Ok((id, theirs));
            }
            // The totals differ. Price a fresh cart to tell a real price change from a draft that calculates
            // differently.
            self.shop.prices.forget();
            match self.shop.price(cart, Asker::Known, backend_order.opened_at).await {
                Ok((fresh, Some((_, quote)))) if fresh.total() == total => {
                    self.carry_discounts(&id, &quote, total).await
                }
                _ => {
                    has_changed = true;
                    Ok((id, theirs))
                }
            }
        };
        let placed = self.in_time(place).await;
        if !matches!(placed, Err(Error::Unavailable(_))) {
            self.shop.recount(&priced.lines).await;
        }
        match placed {
            Ok((id, theirs)) if theirs == Some(total) => Ok(id),
            Ok((id, theirs)) => {
                drop(self.undo(&id).await);
                if has_changed {
                    return Err(holds::terms_changed());
                }
                tracing::error!(
                    order = id,
                    total,
                    theirs,
                    "Medusa's order has another total than its cart has"
                );
                Err(holds::not_at_these_terms())
            }
            Err(Error::Shortage) => Err(holds::sold_out()),
            Err(error) => {
                if matches!(error, Error::Refused(_)) {
                    // A product or discount code may have been withdrawn, so clear the cached quotes.
                    self.shop.prices.forget();
                }
                Err(error.into())
            }
        }
    }

    async fn release(&self, backend_order: &BackendOrder) -> anyhow::Result<()> {
        if let Some(id) = &backend_order.reference {
            return Ok(self.undo(id).await?);
        }
        for path in ["/admin/draft-orders", "/admin/orders"] {
            let (found, _) = self.changed(path, clock::after(backend_order.opened_at, -CLOCK_MARGIN)).await?;
            for order in found.iter().filter(|order| order.backend_order == backend_order.id) {
                self.undo(&order.reference).await?;
            }
        }
        Ok(())
    }

    async fn confirm(&self, backend_order: &BackendOrder, sale: &Sale) -> anyhow::Result<()> {
        let reference = backend_order.id_there()?;
        let metadata = json!({"metadata": {
            "counterfoil_payment_id": sale.proof.payment,
            "counterfoil_receipt": sale.proof.receipt_jws,
            "counterfoil_livemode": sale.attempt.details.rail.is_live(),
        }});
        let confirm = async {
            let Some(order) = self.order(reference).await?.filter(|order| order.status != "canceled") else {
                return Ok(());
            };
            self.shop.api.act(&format!("/admin/orders/{reference}"), &metadata).await?;
            self.mark_paid(&order, sale).await
        };
        Ok(self.in_time(confirm).await?)
    }

    async fn read(&self, reference: &str) -> anyhow::Result<Option<BackendOrderStatus>> {
        let Some(order) = self.order(reference).await? else { return Ok(None) };
        let payments = || order.our_payment().filter(|payment| payment.captured_at.is_some()).into_iter();
        let minor =
            |sum| Amount(sum).minor(self.shop.currency).ok_or_else(|| anyhow::anyhow!("{sum} is no amount"));
        Ok(Some(BackendOrderStatus {
            is_canceled: order.status == "canceled",
            paid: minor(payments().map(|payment| payment.amount.0).sum())?,
            refunded: minor(
                payments().flat_map(|payment| &payment.refunds).map(|refund| refund.amount.0).sum(),
            )?,
            parcels: parcels(&order),
        }))
    }

    async fn changes(
        &self,
        since: Timestamp,
    ) -> anyhow::Result<(Vec<BackendOrderChange>, Option<Timestamp>)> {
        Ok(self.changed("/admin/orders", since).await?)
    }
}

/// Returns the order's shipped fulfillments as parcels, oldest first. Delivered fulfillments count too, because staff
/// can mark one as delivered without marking it as shipped.
fn parcels(order: &wire::Order) -> Vec<BackendParcel> {
    let left_at = |each: &wire::Fulfillment| {
        each.shipped_at.or(each.delivered_at).filter(|_| each.canceled_at.is_none())
    };
    let mut sent: Vec<_> = order.fulfillments.iter().filter(|each| left_at(each).is_some()).collect();
    sent.sort_by_key(|each| left_at(each));
    let mut unassigned: HashMap<_, _> =
        order.items.iter().map(|item| (&item.id, item.detail.fulfilled_quantity as u32)).collect();
    let parcel = |sent: &wire::Fulfillment| {
        let units = order.items.iter().filter_map(|item| {
            // An inventory kit has one entry per part, whose quantity counts parts and not kits.
            let entries = sent.items.iter().filter(|entry| entry.line_item_id.as_ref() == Some(&item.id));
            let left = unassigned.get_mut(&item.id)?;
            let units = entries.map(|entry| entry.quantity as u32).min()?.min(*left);
            *left -= units;
            Some((item.variant_id.clone()?, units))
        });
        let label = sent.labels.last();
        let tracking = Tracking {
            carrier: None,
            tracking_number: label
                .map(|label| clipped(label.tracking_number.trim(), 60))
                .filter(|number| !number.is_empty()),
            tracking_url: label
                .filter(|label| label.tracking_url.len() < 600)
                .and_then(|label| label.tracking_url.parse().ok()),
        };
        BackendParcel {
            reference: sent.id.clone(),
            units: units.collect(),
            tracking,
            is_delivered: sent.delivered_at.is_some(),
        }
    };
    sent.into_iter().map(parcel).collect()
}
