//! Gets a cart's prices from Medusa.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::api::{Api, Error};
use super::wire;
use crate::model::{Cart, Destination, Line, Refusal, Text};

const CART_FIELDS: &str = "fields=%2Bitems.total,%2Bitems.tax_total,%2Bregion.automatic_taxes";

/// A pricing request to Medusa, with everything that affects the price. It has no name or street address, so that the
/// carts created in Medusa identify nobody.
#[derive(Serialize)]
pub(super) struct Question {
    /// The cart's items by variant id, as (quantity, unit price in minor units). The price comes from the local copy of
    /// Medusa's products, and is included so that a price change bypasses cached results.
    pub items: BTreeMap<String, (u64, u64)>,
    pub place: Option<Address>,
    /// The id of the chosen shipping option or pickup, as Medusa knows it.
    option: Option<String>,
    code: Option<String>,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Address {
    pub country_code: String,
    pub province: Option<String>,
    pub city: Option<String>,
    pub postal_code: Option<String>,
}

/// Medusa's response to a pricing request: the priced cart and its shipping options.
pub(super) struct Quote {
    pub cart: wire::Cart,
    pub options: Vec<wire::ShippingOption>,
    /// Whether the items have different shipping profiles. Each profile needs its own shipping method, but a checkout
    /// has only one.
    pub spans_profiles: bool,
    pub is_code_limited: bool,
    /// Whether an automatic promotion with a usage or budget limit applies to the cart. Such a cart is refused, because
    /// Medusa does not count uses in the orders that Counterfoil creates.
    pub has_limited_promotion: bool,
}

impl Address {
    pub fn of(to: &Destination) -> Option<Self> {
        let text = |part: &Option<Text>| part.as_ref().map(|text| text.0.trim().to_owned());
        let country = to.country()?;
        let code = to.address_region.as_ref().and_then(|region| country.region(&region.0));
        // Medusa's tax regions and zones identify a province by its ISO 3166-2 code in lower case.
        let province = code.map(|code| format!("{}-{code}", country.as_str()).to_lowercase());
        Some(Self {
            country_code: country.as_str().to_lowercase(),
            province: province.or(text(&to.address_region)),
            city: text(&to.address_locality),
            postal_code: text(&to.postal_code),
        })
    }
}

impl Question {
    pub fn new(lines: &[Line], cart: &Cart, place: Option<Address>, option: Option<&str>) -> Self {
        let mut items = BTreeMap::<String, (u64, u64)>::new();
        for line in lines {
            items.entry(line.item.clone()).or_insert((0, line.price)).0 += u64::from(line.quantity);
        }
        let code = cart.codes.first();
        Self { items, place, option: option.map(Into::into), code: code.map(|code| code.0.trim().into()) }
    }

    pub fn wire_items(&self) -> Vec<serde_json::Value> {
        self.items.iter().map(|(id, (quantity, _))| json!({"variant_id": id, "quantity": quantity})).collect()
    }
}

#[derive(Deserialize)]
struct Made {
    cart: wire::Cart,
}

/// Returns Medusa's prices, or `None` if it will not sell the items.
pub(super) async fn quote(api: &Api, region: &str, question: &Question) -> Result<Option<Quote>, Refusal> {
    match ask(api, region, question).await {
        Err(Error::Shortage) => Ok(None),
        Err(Error::Refused(why)) if why.contains("do not exist") || why.contains("have a price") => Ok(None),
        quote => Ok(Some(quote?)),
    }
}

async fn ask(api: &Api, region: &str, question: &Question) -> Result<Quote, Error> {
    let promotion = match &question.code {
        Some(code) => promotion(api, code).await?,
        None => None,
    };
    // Medusa does not count a code's use in an admin-created order, so a limited code is not applied.
    let is_limited = |found: &wire::Promotion| {
        found.limit.or(found.campaign.as_ref().and_then(|campaign| campaign.budget.as_ref()?.limit)).is_some()
    };
    let is_code_limited = promotion.as_ref().is_some_and(is_limited);
    let codes: Vec<_> = promotion.iter().filter(|_| !is_code_limited).map(|found| &found.code).collect();
    let mut body = json!({"region_id": region, "items": question.wire_items(), "promo_codes": codes, "shipping_address": question.place});
    let create = async |body: serde_json::Value| {
        api.post::<Made>(
            &format!("/store/carts?{CART_FIELDS}"),
            &counterfoil_verify::jose::json::without_nulls(body),
        )
        .await
    };
    let mut cart = match create(body.clone()).await {
        Err(Error::Refused(why)) if why.contains("promotion code") => {
            body["promo_codes"] = json!([]);
            create(body).await
        }
        made => made,
    }?
    .cart;
    if cart.region.as_ref().is_some_and(|region| !region.automatic_taxes) {
        return Err(Error::Refused("the region's automatic taxes are off, so its carts have no tax".into()));
    }
    let mut options = Vec::new();
    let mut spans_profiles = false;
    if cart.items.iter().any(|item| item.requires_shipping) {
        (options, spans_profiles) = shipping_options(api, &cart).await?;
        options.retain(|option| question.place.is_some() || option.is_pickup());
        let deliveries = options.iter().filter(|option| !option.is_pickup()).count();
        let is_chosen = |option: &&wire::ShippingOption| {
            question.option.as_ref().map_or(deliveries == 1 && !option.is_pickup(), |id| *id == option.id)
        };
        if let Some(chosen) = options.iter().find(is_chosen) {
            let path = format!("/store/carts/{}/shipping-methods?{CART_FIELDS}", cart.id);
            cart = api.post::<Made>(&path, &json!({"option_id": chosen.id})).await?.cart;
            // Medusa drops a code that discounts nothing, such as a shipping code before there is a shipping method.
            // Apply it again.
            if !codes.is_empty()
                && cart.promotions.iter().flatten().all(|applied| !codes.contains(&&applied.code))
            {
                let path = format!("/store/carts/{}/promotions?{CART_FIELDS}", cart.id);
                match api.post::<Made>(&path, &json!({"promo_codes": codes})).await {
                    Err(Error::Refused(_)) => {}
                    made => cart = made?.cart,
                }
            }
        }
    }
    let mut has_limited_promotion = false;
    for automatic in cart.promotions.iter().flatten().filter(|applied| !codes.contains(&&applied.code)) {
        has_limited_promotion |=
            self::promotion(api, &automatic.code).await?.as_ref().is_some_and(is_limited);
    }
    Ok(Quote { cart, options, spans_profiles, is_code_limited, has_limited_promotion })
}

/// Looks up a Medusa promotion by its code, as typed or in upper case. Buyers type codes in any case, and merchants
/// mostly write them in capitals.
async fn promotion(api: &Api, code: &str) -> Result<Option<wire::Promotion>, Error> {
    #[derive(Deserialize)]
    struct Found {
        promotions: Vec<wire::Promotion>,
    }
    let code = code.replace('\0', "");
    let capitals = code.to_uppercase();
    let query = [("code[]", &*code), ("code[]", &capitals), ("fields", "code,limit,*campaign.budget")];
    let found = api.get::<Found>("/admin/promotions", &query).await?.promotions.into_iter();
    Ok(found.filter(|found| [&code, &capitals].contains(&&found.code)).min_by_key(|found| found.code != code))
}

/// Returns the cart's shipping options and pickups, and whether its items span several shipping profiles. Medusa
/// lists the options of every profile, so those of other profiles are removed.
async fn shipping_options(api: &Api, cart: &wire::Cart) -> Result<(Vec<wire::ShippingOption>, bool), Error> {
    #[derive(Deserialize)]
    struct Options {
        shipping_options: Vec<wire::ShippingOption>,
    }
    #[derive(Deserialize)]
    struct Products {
        products: Vec<Profiled>,
    }
    #[derive(Deserialize)]
    struct Profiled {
        shipping_profile: Option<Profile>,
    }
    #[derive(Deserialize)]
    struct Profile {
        id: String,
    }
    let shipped: BTreeSet<_> =
        cart.items.iter().filter(|item| item.requires_shipping).map(|item| &*item.product_id).collect();
    let mut profiles = BTreeSet::new();
    for some in Vec::from_iter(shipped).chunks(50) {
        let query: Vec<_> =
            some.iter().map(|id| ("id[]", *id)).chain([("fields", "id,shipping_profile.id")]).collect();
        let found = api.get::<Products>("/admin/products", &query).await?.products;
        profiles.extend(found.into_iter().filter_map(|product| Some(product.shipping_profile?.id)));
    }
    let mut options =
        api.get::<Options>("/store/shipping-options", &[("cart_id", &cart.id)]).await?.shipping_options;
    options.retain(|option| {
        option.amount.is_some()
            && (!option.is_pickup() || option.pickup_address().is_some())
            && profiles.iter().all(|id| *id == option.shipping_profile_id)
    });
    // Medusa's ordering can vary between calls, which would look like a change of terms.
    options.sort_by(|a, b| a.id.cmp(&b.id));
    Ok((options, profiles.len() > 1))
}
