//! The `orders` command, which lists, shows, ships and cancels orders.

use clap::builder::{PossibleValuesParser, TypedValueParser as _};
use serde_json::json;
use strum::IntoEnumIterator as _;

use super::operator::{self, Target};
use super::{Common, Ending, order_text};
use crate::api::MerchantOrder;
use crate::app::App;
use crate::model::id::QuoteId;
use crate::model::{OrderFilter, OrderState, Tracking, WantedUnits};
use crate::orders::{self, Action, Change};

#[derive(clap::Subcommand)]
pub(super) enum Orders {
    /// List orders, one per line, newest first
    List(Search),
    /// Show one order, with the buyer's details
    Show {
        /// An order id, quote id or payment intent id
        order: String,
    },
    /// Record a shipped parcel, and notify the buyer and the agent platform that placed the order
    Ship {
        #[command(flatten)]
        target: Target,
        /// What to ship: an order line's or an item's id, or ID=N for N of its units. Repeat the flag for more
        /// [default: all that is left]
        #[arg(long = "line", value_name = "ID[=N]", value_parser = operator::units)]
        lines: Vec<WantedUnits>,
        #[command(flatten)]
        tracking: TrackingFlags,
    },
    /// Correct a parcel's tracking details. Those that you leave out keep their values
    Track {
        #[command(flatten)]
        target: Target,
        /// The id of the parcel to correct, such as shipment_2 [default: the order's only parcel]
        #[arg(long)]
        shipment: Option<String>,
        #[command(flatten)]
        tracking: TrackingFlags,
    },
    /// Mark parcels as delivered
    Deliver {
        #[command(flatten)]
        target: Target,
        /// The id of the delivered parcel, such as shipment_2 [default: all that are on their way]
        #[arg(long)]
        shipment: Option<String>,
    },
    /// Cancel an order that has not been shipped, refund it and restock it
    Cancel(Target),
}

#[derive(clap::Args)]
pub(super) struct Search {
    /// List at most this many orders
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: u32,
    /// Only orders in this state
    #[arg(long, value_parser = state_parser())]
    state: Option<OrderState>,
    #[command(flatten)]
    period: operator::Period,
    /// Only orders from the buyer with this email address
    #[arg(long)]
    email: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct TrackingFlags {
    /// The name of the parcel's carrier
    #[arg(long)]
    carrier: Option<String>,
    /// The carrier's number for the parcel
    #[arg(long, value_name = "NUMBER")]
    tracking_number: Option<String>,
    /// The web page where the buyer can track the parcel
    #[arg(long, value_name = "URL")]
    tracking_url: Option<url::Url>,
}

impl From<TrackingFlags> for Tracking {
    fn from(TrackingFlags { carrier, tracking_number, tracking_url }: TrackingFlags) -> Self {
        Self { carrier, tracking_number, tracking_url }
    }
}

impl Orders {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let (target, action, done) = match self {
            Self::List(search) => return search.run(common).await,
            Self::Show { order } => {
                let services = App::open_existing(&common.config()?).await?.services;
                let order = services.orders.find(&order).await?;
                let view = MerchantOrder::of(&order, None, &services.site.seller.public_url);
                common.report(&json!(view), order_text::details(&order, &view));
                return Ok(Ending::Done);
            }
            Self::Ship { target, lines, tracking } => {
                let done = if lines.is_empty() {
                    "is shipped. The running seller sends the webhooks"
                } else {
                    "has a new parcel"
                };
                (target, Action::Change(Change::Ship(lines, tracking.into())), done)
            }
            Self::Track { target, shipment, tracking } => {
                (target, Action::Change(Change::Track(shipment, tracking.into())), "has its new tracking")
            }
            Self::Deliver { target, shipment } => {
                (target, Action::Change(Change::Deliver(shipment)), "is marked as delivered")
            }
            Self::Cancel(target) => (target, Action::Change(Change::Cancel), "is canceled"),
        };
        target.act(action, done, common).await
    }
}

fn state_parser() -> impl clap::builder::TypedValueParser<Value = OrderState> {
    PossibleValuesParser::new(OrderState::iter().map(<&str>::from)).try_map(|given| given.parse())
}

impl Search {
    async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let services = App::open_existing(&common.config()?).await?.services;
        let Self { limit, state, period, email } = self;
        let (from, to) = period.bounds(&services.site.seller.timezone);
        let is_narrowed = state.is_some() || from.is_some() || to.is_some() || email.is_some();
        let mut filter = OrderFilter { state, from, to, email, ..OrderFilter::default() };
        let mut listed = 0;
        while listed < u64::from(limit) {
            filter.limit = orders::Orders::MAX_PAGE.min(u64::from(limit) - listed);
            let page = services.orders.list(filter.clone()).await?;
            for order in &page.orders {
                let view = MerchantOrder::of(order, None, &services.site.seller.public_url);
                common.report(&json!(view), order_text::summary(order));
                listed += 1;
            }
            let Some(last) = page.next else { break };
            filter.after = QuoteId::of_purchase(last.as_str());
        }
        if listed == 0 && !common.json {
            say!("{}", if is_narrowed { "No order matches." } else { "Nothing has been sold yet." });
        }
        Ok(Ending::Done)
    }
}
