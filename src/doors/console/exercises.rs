//! The newest entry of each exercise tag.

use std::sync::Arc;

use askama::Template;
use axum::http::Uri;
use axum::response::Response;
use serde::Deserialize;

use super::line::Line;
use crate::doors::{Services, Site, page, reply};
use crate::model::Refusal;

const EXERCISES_A_PAGE: usize = 200;

#[derive(Template)]
#[template(path = "exercises.html")]
struct Exercises<'a> {
    site: &'a Site,
    lines: Vec<Line>,
}

pub(super) async fn page(services: Arc<Services>, uri: Uri) -> Result<Response, Refusal> {
    #[derive(Deserialize)]
    struct From {
        #[serde(default)]
        after: String,
    }
    let after = reply::query::<From>(&uri)?.after.replace('\0', "");
    let latest = services.ledger.latest_by_exercise(after, EXERCISES_A_PAGE).await?;
    page::render(&Exercises { site: &services.site, lines: latest.into_iter().map(Line).collect() })
}
