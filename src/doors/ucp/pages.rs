//! `continue_url` and an order's permalink. The agent knows both, so neither can take a person's consent.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::Uri;
use axum::response::Response;
use axum::routing::get;

use crate::config::Config;
use crate::doors::{Routes, page, reply};
use crate::seller::shop::Page;
use crate::seller::{Arrival, Code, Refusal, Seller};

pub(super) fn routes() -> Routes {
    let handler = |is_order| {
        get(
            async move |State(seller): State<Arc<Seller>>,
                        Extension(arrival): Extension<Arrival>,
                        uri: Uri| {
                reply::answer(&arrival, show(&seller, &uri, is_order).await)
            },
        )
    };
    Routes::new().route("/shop/checkout/{token}", handler(false)).route("/shop/order/{token}", handler(true))
}

#[derive(Template)]
#[template(path = "shop.html")]
struct Shop<'a> {
    config: &'a Config,
    page: Page,
}

async fn show(seller: &Seller, uri: &Uri, is_order: bool) -> Result<Response, Refusal> {
    let found = seller.shop_page(uri.path().rsplit('/').next().unwrap_or_default().into(), is_order).await?;
    let page = found.ok_or_else(|| {
        Code::NotFound.because("There is no such page.").remedied("Ask your agent for a new link.")
    })?;
    page::render(&Shop { config: &seller.config, page })
}
