//! Packing slips, for one order or for many. A slip has no prices, because the order may be a gift.

use askama::Template;
use axum::response::Response;
use serde::Deserialize;

use super::visit::{Frame, Visit, render};
use crate::api::common::reply;
use crate::api::common::services::Site;
use crate::locale::Words;
use crate::model::{Code, Order, Refusal};

#[derive(Template)]
#[template(path = "desk/slip.html")]
struct Slips<'a> {
    site: &'a Site,
    frame: &'a Frame,
    slips: Vec<Slip>,
}

struct Slip {
    order: Order,
    /// The buyer's language.
    t: Words,
    address: Vec<String>,
    parcel: Option<usize>,
    /// The goods, as (quantity, title, item id).
    lines: Vec<(u32, String, String)>,
}

impl Slip {
    /// Returns the slip of one parcel, or of everything that is left to ship.
    fn new(site: &Site, order: Order, parcel: Option<usize>) -> Result<Self, Refusal> {
        let lines = match parcel {
            Some(wanted) => {
                let found = order.parcels().into_iter().find(|(number, _)| *number == wanted);
                order.packed_in(
                    found.ok_or_else(|| Code::NotFound.because("The order has no such parcel."))?.1,
                )
            }
            None => {
                let left = order
                    .progress()
                    .into_iter()
                    .filter(|line| line.to_ship() > 0 && order.why_not_ship().is_none());
                left.map(|line| (line.to_ship(), line.line.title.clone(), line.line.item.clone())).collect()
            }
        };
        let cart = order.session.as_ref().map(|session| &session.cart);
        let t = site.languages.choose(cart.and_then(|cart| cart.language()));
        Ok(Self { address: cart.iter().flat_map(|cart| t.address(cart)).collect(), t, order, parcel, lines })
    }
}

pub(super) async fn one(visit: Visit) -> Result<Response, Refusal> {
    #[derive(Deserialize)]
    struct Query {
        parcel: Option<usize>,
    }
    let Query { parcel } = reply::query(&visit.uri)?;
    let slips =
        vec![Slip::new(&visit.services.site, visit.services.orders.find(visit.name()).await?, parcel)?];
    render(&Slips { site: &visit.services.site, frame: &visit.frame, slips })
}

pub(super) async fn many(visit: Visit) -> Result<Response, Refusal> {
    let mut slips = Vec::new();
    for id in super::orders::picked(&visit)? {
        slips.push(Slip::new(&visit.services.site, visit.services.orders.find(id).await?, None)?);
    }
    slips.sort_by_key(|slip| (slip.order.due_at(), slip.order.number));
    render(&Slips { site: &visit.services.site, frame: &visit.frame, slips })
}
