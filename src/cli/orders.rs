//! The `orders` command, which finds, exports, ships and changes orders.

use clap::builder::{PossibleValuesParser, TypedValueParser as _};
use serde_json::json;
use strum::IntoEnumIterator as _;

use super::common::RangeFlags;
use super::operator::{self, Target};
use super::{Common, Ending, order_text};
use crate::api::MerchantOrder;
use crate::app::App;
use crate::model::id::QuoteId;
use crate::model::{Filter, OrderFilter, OrderState, Text, Tracking, WantedUnits};
use crate::orders::{self, Action, AddressCorrection, Change, Movement};

#[derive(clap::Subcommand)]
pub(super) enum Orders {
    /// List or search for orders, one per line, newest first
    List(Search),
    /// Write a CSV file with one row for each sale, refund or chargeback and tax rate
    Export(RangeFlags),
    /// Show one order, with the buyer's details
    Show {
        /// An order's number or id, or its quote id or payment intent id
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
    /// Take back a parcel that was recorded by mistake, and tell the buyer
    Unship {
        #[command(flatten)]
        target: Target,
        /// The id of the parcel, such as shipment_2 [default: the order's only parcel]
        #[arg(long)]
        shipment: Option<String>,
    },
    /// Correct the delivery address before shipping. Parts that you leave out keep their values
    Address {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        address: AddressFlags,
    },
    /// Add a note that only staff see
    Note {
        #[command(flatten)]
        target: Target,
        /// The note
        text: String,
    },
    /// Take a buyer's withdrawal out of the queue, without refunding its goods
    CloseWithdrawal(Target),
    /// Cancel an order that has not been shipped, refund it and restock it
    Cancel(Target),
}

#[derive(clap::Args)]
pub(super) struct Search {
    /// An order's number, part of a name or an email, a postal code, a tracking number or any id
    search: Option<String>,
    /// The order of the list. urgency applies to the states to_ship, to_deliver, withdrawn, disputed and refund_due
    #[arg(long, default_value = "newest", value_parser = ["newest", "urgency"])]
    sort: String,
    /// List at most this many orders
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: u32,
    /// Only orders in this state
    #[arg(long, value_parser = state_parser())]
    state: Option<OrderState>,
    #[command(flatten)]
    period: RangeFlags,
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

#[derive(clap::Args)]
#[group(required = true)]
pub(super) struct AddressFlags {
    /// The recipient's first name
    #[arg(long, value_parser = text)]
    first_name: Option<Text>,
    /// The recipient's last name
    #[arg(long, value_parser = text)]
    last_name: Option<Text>,
    /// The street and number
    #[arg(long, value_parser = text)]
    street: Option<Text>,
    /// The address's second line, such as an apartment
    #[arg(long, value_parser = text)]
    second_line: Option<Text>,
    /// The postal code
    #[arg(long, value_parser = text)]
    postal_code: Option<Text>,
    /// The city
    #[arg(long, value_parser = text)]
    city: Option<Text>,
    /// The recipient's phone number
    #[arg(long, value_parser = text)]
    phone: Option<Text>,
}

fn text(given: &str) -> Result<Text, String> {
    given.to_owned().try_into()
}

impl From<AddressFlags> for AddressCorrection {
    fn from(flags: AddressFlags) -> Self {
        Self {
            first_name: flags.first_name,
            last_name: flags.last_name,
            street_address: flags.street,
            extended_address: flags.second_line,
            postal_code: flags.postal_code,
            address_locality: flags.city,
            phone_number: flags.phone,
        }
    }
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
            Self::Export(range) => return export(range, common).await,
            Self::Show { order } => {
                let services = App::open_existing(&common.config()?).await?.services;
                let order = services.orders.find(&order).await?;
                let view = MerchantOrder::of(&order, None, &services.site.seller.public_url);
                let kept_in = services.orders.kept_in(&order).await?;
                common
                    .report(&json!(view), order_text::details(&order, &view, &services.site.seller, kept_in));
                return Ok(Ending::Done);
            }
            Self::Ship { target, lines, tracking } => {
                let done = if lines.is_empty() {
                    "is shipped. The running seller sends any email and webhooks"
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
            Self::Unship { target, shipment } => {
                (target, Action::Change(Change::Unship(shipment)), "has that parcel to ship again")
            }
            Self::Address { target, address } => {
                (target, Action::Change(Change::Readdress(address.into())), "has its new address")
            }
            Self::Note { target, text } => (target, Action::Change(Change::Note(text)), "has the note"),
            Self::CloseWithdrawal(target) => {
                (target, Action::Change(Change::CloseWithdrawals), "has no open withdrawal now")
            }
            Self::Cancel(target) => (target, Action::Change(Change::Cancel), "is canceled"),
        };
        target.act(action, done, common).await
    }
}

async fn export(range: RangeFlags, common: &Common) -> anyhow::Result<Ending> {
    let services = App::open_existing(&common.config()?).await?.services;
    let mut rest = Some(Filter::default().during(services.period(&range.into())?));
    say!("{}", Movement::CSV_HEADER.trim_end());
    while let Some(filter) = rest {
        let movements;
        (movements, rest) = services.orders.movements(filter).await?;
        Movement::csv(&movements, &services.site.seller.timezone).lines().for_each(|line| say!("{line}"));
    }
    Ok(Ending::Done)
}

fn state_parser() -> impl clap::builder::TypedValueParser<Value = OrderState> {
    PossibleValuesParser::new(OrderState::iter().map(<&str>::from)).try_map(|given| given.parse())
}

impl Search {
    async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let services = App::open_existing(&common.config()?).await?.services;
        let Self { search, sort, limit, state, period, email } = self;
        let period = services.period(&period.into())?;
        let is_narrowed =
            state.is_some() || period != Default::default() || email.is_some() || search.is_some();
        let mut filter = OrderFilter {
            state,
            period,
            email,
            search,
            by_urgency: sort == "urgency",
            ..OrderFilter::default()
        };
        let mut listed = 0;
        while listed < u64::from(limit) {
            filter.limit = orders::Orders::MAX_PAGE.min(u64::from(limit) - listed);
            let page = services.orders.list(filter.clone()).await?;
            for order in &page.orders {
                let view = MerchantOrder::of(order, None, &services.site.seller.public_url);
                common.report(&json!(view), order_text::summary(order, &services.site.seller));
                listed += 1;
            }
            if page.has_more && filter.search.is_some() {
                eprintln!("More orders match. Add a word to narrow the search.");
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
