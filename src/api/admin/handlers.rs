//! Handlers for the admin API: each reads a request, calls a service and builds the reply.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use counterfoil_verify::jose::json;
use counterfoil_verify::text::quoted;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::query::{OrderQuery, ReportQuery};
use super::views::{CustomerView, dispute_file};
use crate::api::common::services::Services;
use crate::api::common::{download, input, reply};
use crate::api::webhooks::MerchantOrder;
use crate::model::id::RequestId;
use crate::model::{Call, Code, Operator, Refusal, Scope, Tracking, WantedUnits};
use crate::orders::{Action, Change, OrderPage, ReportRow};

const MAX_PAGE: usize = 1000;

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Operation {
    ListOrders,
    ExportOrders,
    GetOrder,
    DisputeFile,
    Ship,
    Track,
    Deliver,
    Unship,
    CorrectAddress,
    AddNote,
    CloseWithdrawal,
    Refund,
    Cancel,
    StageEvidence,
    ListStock,
    SetStock,
    ListAlerts,
    DismissAlert,
    ListPayments,
    ResolvePayment,
    ExportCustomer,
    EraseCustomer,
    Report,
}

impl Operation {
    /// Whether the operation requires an `Idempotency-Key` header. The other operations are safe to repeat without one.
    pub fn needs_key(self) -> bool {
        use Operation::*;
        matches!(
            self,
            Ship | Track
                | Deliver
                | Unship
                | CorrectAddress
                | AddNote
                | CloseWithdrawal
                | Refund
                | Cancel
                | StageEvidence
                | SetStock
        )
    }
}

/// An authenticated request to the admin API.
pub(super) struct Request {
    pub services: Arc<Services>,
    pub request_id: RequestId,
    pub operator: Operator,
    /// The ids from the URL's path parameters, in order.
    pub names: Vec<String>,
    pub uri: Uri,
    pub key: Option<String>,
    pub body: Bytes,
}

/// The body of an admin request to record a shipment or correct its tracking. Unknown fields are refused, because a
/// misspelt `lines` field would count as omitted, which ships the whole order.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parcel {
    lines: Option<Vec<WantedUnits>>,
    carrier: Option<String>,
    tracking_number: Option<String>,
    tracking_url: Option<Url>,
}

/// The body of a request that takes no fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AlertId {
    id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoteText {
    text: String,
}

/// The body of a request to set an item's stock count.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Count {
    on_hand: u64,
}

/// The body of a request to export or erase a customer's data.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Customer {
    email: String,
    #[serde(default)]
    force: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Paging {
    after: Option<String>,
    limit: Option<usize>,
}

impl Paging {
    /// Returns the requested page of `all`, and the `after` cursor for the next page if there is one.
    fn page<T>(
        &self,
        mut all: impl Iterator<Item = T>,
        id: fn(&T) -> String,
    ) -> Result<(Vec<T>, Option<String>), Refusal> {
        let limit = Some(self.limit.unwrap_or(100)).filter(|limit| (1..=MAX_PAGE).contains(limit));
        let limit =
            limit.ok_or_else(|| Refusal::invalid(format!("limit must be between 1 and {MAX_PAGE}")))?;
        if self.after.as_ref().is_some_and(|after| !all.any(|each| id(&each) == *after)) {
            return Err(Refusal::invalid("what after names is gone, so start again from the first page"));
        }
        let page: Vec<_> = all.by_ref().take(limit).collect();
        let next = all.next().and(page.last()).map(id);
        Ok((page, next))
    }
}

impl Request {
    pub async fn answer(self, operation: Operation) -> Result<Response, Refusal> {
        let Services { orders, shop, payments, erasure, site, clock, .. } = &*self.services;
        let url = &site.seller.public_url;
        Ok(match operation {
            Operation::ListOrders => {
                let OrderPage { orders, next, has_more } =
                    orders.list(reply::query::<OrderQuery>(&self.uri)?.filter(&self.services)?).await?;
                let orders: Vec<_> = orders.iter().map(|order| MerchantOrder::of(order, None, url)).collect();
                Json(json!({"orders": orders, "next": next, "has_more": has_more})).into_response()
            }
            Operation::ExportOrders => {
                reply::query::<ReportQuery>(&self.uri)?.orders_csv(self.services.clone())?
            }
            Operation::DisputeFile => {
                dispute_file(&self.services, self.name(0)?, &reply::query::<ReportQuery>(&self.uri)?.format)
                    .await?
            }
            Operation::GetOrder => {
                Json(MerchantOrder::of(&orders.find(self.name(0)?).await?, None, url)).into_response()
            }
            Operation::ListStock => {
                let paging: Paging = reply::query(&self.uri)?;
                let variants = shop.backend.variants(clock.now()).await?;
                let page =
                    tokio::task::spawn_blocking(move || paging.page(variants, |variant| variant.id.clone()));
                let (page, next) = page.await.map_err(|_| Refusal::crashed())??;
                let stock: Vec<_> = page.iter().map(|each| json!({"id": each.id, "title": each.title(), "left": each.left, "availability": each.availability})).collect();
                Json(json!({"stock": stock, "next": next})).into_response()
            }
            Operation::SetStock => {
                let id = self.name(0)?;
                let Count { on_hand } = self.body()?;
                Json(json!({"id": id, "left": shop.set_stock(id, on_hand, self.key()?, self.call("stock set")).await?})).into_response()
            }
            Operation::ListAlerts => {
                let all = self.services.alerts.list().await?.into_iter();
                let (page, next) = reply::query::<Paging>(&self.uri)?.page(all, |alert| alert.id.clone())?;
                Json(json!({"alerts": page, "next": next})).into_response()
            }
            Operation::DismissAlert => {
                let AlertId { id } = self.body()?;
                Json(json!({"dismissed": self.services.alerts.dismiss(&id, self.call("alerts dismiss")).await?})).into_response()
            }
            Operation::ListPayments => {
                let (page, next) = reply::query::<Paging>(&self.uri)?
                    .page(payments.stuck().await?.into_iter(), |each| each.attempt_id.to_string())?;
                Json(json!({"payments": page, "next": next})).into_response()
            }
            Operation::ResolvePayment => {
                let (status, message) =
                    payments.resolve(self.name(0)?, &self.call("payments resolve")).await?.in_words();
                Json(json!({"status": status, "message": message})).into_response()
            }
            Operation::ExportCustomer => {
                let data = erasure
                    .export_customer(&self.body::<Customer>()?.email, self.call("customer export"))
                    .await?;
                Json(CustomerView::of(&data, url)).into_response()
            }
            Operation::EraseCustomer => {
                let Customer { email, force } = self.body()?;
                Json(erasure.erase_customer(&email, force, self.call("customer erase")).await?)
                    .into_response()
            }
            Operation::Report => {
                let query: ReportQuery = reply::query(&self.uri)?;
                let rows = orders.report(query.period(&self.services)?).await?;
                match query.format.as_str() {
                    "csv" => download::csv("report.csv", ReportRow::csv(&rows)),
                    _ => Json(json!({"totals": ReportRow::totals(&rows), "rows": rows})).into_response(),
                }
            }
            _ => self.act(self.action(operation)?).await?,
        })
    }

    fn action(&self, operation: Operation) -> Result<Action, Refusal> {
        let parcel = || {
            let Parcel { lines, carrier, tracking_number, tracking_url } = self.body()?;
            Ok::<_, Refusal>((lines, Tracking { carrier, tracking_number, tracking_url }))
        };
        let bare = |action| self.body().map(|Nothing {}| action);
        let none_named = || Refusal::invalid("lines is empty; leave it out to mean all that is left");
        match operation {
            Operation::Ship => match parcel()? {
                (Some(lines), _) if lines.is_empty() => Err(none_named()),
                (lines, tracking) => Ok(Action::Change(Change::Ship(lines.unwrap_or_default(), tracking))),
            },
            Operation::Track => match parcel()? {
                (None, tracking) => Ok(Action::Change(Change::Track(Some(self.name(1)?.into()), tracking))),
                _ => Err(Refusal::invalid("a parcel's lines cannot be changed")),
            },
            Operation::Refund if self.body::<Value>()?["lines"] == json!([]) => Err(none_named()),
            Operation::Refund => self.body().map(Action::Refund),
            Operation::Deliver => bare(Action::Change(Change::Deliver(Some(self.name(1)?.into())))),
            Operation::Unship => bare(Action::Change(Change::Unship(Some(self.name(1)?.into())))),
            Operation::CorrectAddress => self.body().map(Change::Readdress).map(Action::Change),
            Operation::AddNote => self.body().map(|NoteText { text }| Action::Change(Change::Note(text))),
            Operation::CloseWithdrawal => bare(Action::Change(Change::CloseWithdrawals)),
            Operation::Cancel => bare(Action::Change(Change::Cancel)),
            Operation::StageEvidence => bare(Action::StageEvidence),
            _ => Err(Refusal::crashed()),
        }
    }

    async fn act(&self, action: Action) -> Result<Response, Refusal> {
        let acted = self
            .services
            .orders
            .act(self.name(0)?, &action, self.key()?, &self.call(action.operation()))
            .await?;
        if !self.operator.may(Scope::OrdersRead) {
            let refund = acted
                .refund
                .map(|made| json!({"id": made.id, "state": made.state, "amount": made.amount.minor()}));
            let id = acted.order.sale.order_id();
            let state = acted.order.state();
            let outcome = json!({"order_id": id, "state": state, "changed": acted.is_new, "refund": refund});
            return Ok(Json(json::without_nulls(outcome)).into_response());
        }
        let order = MerchantOrder::of(&acted.order, None, &self.services.site.seller.public_url);
        Ok(Json(order.after(&acted)).into_response())
    }

    fn name(&self, index: usize) -> Result<&str, Refusal> {
        self.names
            .get(index)
            .map(String::as_str)
            .ok_or_else(|| Code::NotFound.because("The path's id is not UTF-8."))
    }

    fn key(&self) -> Result<&str, Refusal> {
        let key = self.key.as_deref().filter(|key| !key.is_empty());
        key.ok_or_else(|| Refusal::invalid("it needs an Idempotency-Key header, such as a new UUID"))
    }

    fn body<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        let body =
            if self.body.trim_ascii().is_empty() { json!({}) } else { input::read_json(&self.body, 0)? };
        if !body.is_object() {
            return Err(Refusal::invalid("the body must be a JSON object"));
        }
        if let Some(path) = first_null(&body) {
            return Err(Refusal::invalid(format!(
                "{} is null; give it a value, or leave it out",
                quoted(path.trim_start_matches('.'))
            )));
        }
        json::typed(&body).map_err(Refusal::invalid)
    }

    fn call(&self, operation: &'static str) -> Call {
        Call::new(&self.services.clock, self.request_id.clone(), operation, "admin")
            .by(&self.operator.subject)
    }
}

/// Returns the path of the first null in a request body, so that the request can be refused. Treating null as omitted
/// is unsafe: an omitted field often means "the whole order", and JavaScript sends null for `NaN`. The optional
/// tracking fields may be null.
fn first_null(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(index, item)| Some(format!("[{index}]{}", first_null(item)?)))
        }
        Value::Object(members) => members
            .iter()
            .filter(|(name, _)| !matches!(name.as_str(), "carrier" | "tracking_number" | "tracking_url"))
            .find_map(|(name, member)| Some(format!(".{name}{}", first_null(member)?))),
        _ => None,
    }
}
