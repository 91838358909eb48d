use serde_json::{Value, json};

use super::describe::{list, text};
use super::{Common, Ending, plain};
use crate::app::App;
use crate::doors::MerchantOrder;
use crate::model::Shipment;
use crate::money::Money;

#[derive(clap::Subcommand)]
pub(super) enum Orders {
    /// One line a sale, newest first
    List {
        /// At most this many
        #[arg(long, default_value_t = 50, value_name = "N")]
        limit: u32,
    },
    /// One sale, with the buyer's details
    Show {
        /// An order id, quote id or payment intent id
        order: String,
    },
    /// Mark a whole order as shipped, and tell its platform
    Ship {
        /// An order id, quote id or payment intent id
        order: String,
        /// Who carries it
        #[arg(long)]
        carrier: Option<String>,
        /// The carrier's number for the parcel
        #[arg(long, value_name = "NUMBER")]
        tracking_number: Option<String>,
        /// Where the buyer can follow it
        #[arg(long, value_name = "URL")]
        tracking_url: Option<url::Url>,
    },
}

impl Orders {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let app = App::open_existing(&common.config()?).await?;
        let view = |order: &_| json!(MerchantOrder::of(order, None, &app.services.site.seller.public_url));
        match self {
            Self::List { limit } => {
                let sales: Vec<_> = app.orders.latest(limit.into()).await?.iter().map(view).collect();
                sales.iter().for_each(|sale| common.report(sale, summary(sale)));
                if sales.is_empty() && !common.json {
                    say!("Nothing has been sold yet.");
                }
            }
            Self::Show { order } => {
                let sale = view(&app.orders.find(&order).await?);
                common.report(&sale, details(&sale));
            }
            Self::Ship { order, carrier, tracking_number, tracking_url } => {
                let sale = app.orders.find(&order).await?.sale;
                let (id, occurred_at) = (sale.order_id(), app.services.clock.now());
                let is_new = app
                    .orders
                    .ship(sale, Shipment { occurred_at, carrier, tracking_number, tracking_url })
                    .await?;
                let text = if is_new {
                    "is shipped. The running seller sends the webhooks"
                } else {
                    "had been shipped already, so nothing changed"
                };
                common.report(&json!({"order_id": id, "changed": is_new}), format!("{id} {text}."));
            }
        }
        Ok(Ending::Done)
    }
}

fn money(sale: &Value, minor: &Value) -> String {
    let written = || {
        let (minor, currency) = (minor.as_i64()?, sale["currency"].as_str()?.parse().ok()?);
        Some(format!(
            "{}{}",
            if minor < 0 { "-" } else { "" },
            Money::new(minor.unsigned_abs(), currency).ok()?
        ))
    };
    written().unwrap_or_default()
}

fn summary(sale: &Value) -> String {
    let status = match &sale["order"] {
        Value::Null => "flight",
        order if order["fulfillment"]["events"][0].is_object() => "shipped",
        _ => "not shipped",
    };
    let returned = list(&sale["reversals"])
        .filter(|reversal| reversal["state"] == "done")
        .filter_map(|reversal| reversal["amount"].as_i64());
    let returned = Some(returned.sum::<i64>())
        .filter(|sum| *sum > 0)
        .map(|sum| format!(", {} paid back", money(sale, &json!(sum))));
    format!(
        "{}  {}  {:>12}  {status}{}",
        text(&sale["order_id"]),
        text(&sale["at"]),
        money(sale, &sale["amount"]),
        returned.unwrap_or_default()
    )
}

fn details(sale: &Value) -> String {
    let joined = |value: &Value, names: &[&str]| {
        names
            .iter()
            .filter_map(|name| value[name].as_str())
            .map(|part| part.replace('\n', " "))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let (order, mut rows) = (&sale["order"], Vec::new());
    for line in list(&order["line_items"]) {
        rows.push((
            "Item".into(),
            format!("{} × {}", line["quantity"]["total"], joined(&line["item"], &["title", "id"])),
        ));
    }
    for segment in list(&sale["flight"]["itinerary"]["segments"]) {
        rows.push((
            "Flight".into(),
            format!("{}, {}", text(&segment["flight_number"]), text(&segment["departure"]["local_time"])),
        ));
    }
    rows.extend(
        list(&order["totals"]).map(|total| (text(&total["display_text"]), money(sale, &total["amount"]))),
    );
    let (promise, shipment) = (&order["fulfillment"]["expectations"][0], &order["fulfillment"]["events"][0]);
    let address = [
        "first_name",
        "last_name",
        "street_address",
        "extended_address",
        "postal_code",
        "address_locality",
        "address_region",
        "address_country",
        "phone_number",
    ];
    let more = [
        ("Payment", joined(sale, &["payment_intent", "rail"])),
        ("Buyer", joined(&sale["buyer"], &["first_name", "last_name", "email", "phone_number"])),
        ("Ship to", joined(&promise["destination"], &address)),
        ("Ship by", joined(promise, &["description"])),
        ("Shipped", joined(shipment, &["occurred_at", "carrier", "tracking_number", "tracking_url"])),
    ];
    rows.extend(
        more.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| (label.into(), value)),
    );
    rows.extend(list(&sale["reversals"]).map(|reversal| {
        let amount = money(sale, &reversal["amount"]);
        ("Reversal".into(), format!("{amount}, {}", joined(reversal, &["kind", "state", "id"])))
    }));
    plain(&rows.into_iter().fold(summary(sale), |all, (label, value): (String, String)| {
        format!("{all}\n  {:<10} {value}", label + ":")
    }))
}
