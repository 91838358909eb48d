//! The console page for exporting or erasing the data stored for a customer's email address.

use askama::Template;
use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse as _, Response};

use super::visit::{Frame, Visit, render};
use crate::api::admin::CustomerView;
use crate::api::common::services::Site;
use crate::model::Refusal;
use crate::orders::CustomerErased;

#[derive(Template)]
#[template(path = "desk/customers.html")]
struct Customers<'a> {
    site: &'a Site,
    frame: &'a Frame,
    erased: Option<CustomerErased>,
    /// The email address that the operator entered, if no data is stored for it.
    unknown: Option<&'a str>,
}

pub(super) async fn page(visit: Visit) -> Result<Response, Refusal> {
    render(&Customers { site: &visit.services.site, frame: &visit.frame, erased: None, unknown: None })
}

pub(super) async fn export(visit: Visit) -> Result<Response, Refusal> {
    let data =
        visit.services.erasure.export_customer(visit.field("email"), visit.call("customer export")).await?;
    if data.orders.is_empty() && data.unsold.is_empty() {
        let unknown = Some(visit.field("email"));
        return render(&Customers { site: &visit.services.site, frame: &visit.frame, erased: None, unknown });
    }
    let headers = [
        (header::CONTENT_DISPOSITION, "attachment; filename=\"customer.json\""),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, Json(CustomerView::of(&data, &visit.services.site.seller.public_url))).into_response())
}

pub(super) async fn erase(visit: Visit) -> Result<Response, Refusal> {
    let email = visit.field("email");
    let force = !visit.field("force").is_empty();
    let erased = visit.services.erasure.erase_customer(email, force, visit.call("customer erase")).await?;
    let unknown = (erased.erased.is_empty() && erased.kept.is_empty()).then_some(email);
    let erased = Some(erased).filter(|_| unknown.is_none());
    render(&Customers { site: &visit.services.site, frame: &visit.frame, erased, unknown })
}
