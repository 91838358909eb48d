//! The console page that lists the newest ledger entry for each `exercise` tag, the tag that marks a test call.

use askama::Template;
use axum::response::Response;
use serde::Deserialize;

use super::line::Line;
use super::visit::{Frame, Visit, render};
use crate::api::Site;
use crate::api::common::reply;
use crate::model::Refusal;

const EXERCISES_A_PAGE: usize = 200;

#[derive(Template)]
#[template(path = "exercises.html")]
struct Exercises<'a> {
    site: &'a Site,
    frame: &'a Frame,
    lines: Vec<Line>,
}

pub(super) async fn page(Visit { services, uri, frame, .. }: Visit) -> Result<Response, Refusal> {
    #[derive(Deserialize)]
    struct From {
        #[serde(default)]
        after: String,
    }
    let after = reply::query::<From>(&uri)?.after.replace('\0', "");
    let latest = services.ledger.latest_by_exercise(after, EXERCISES_A_PAGE).await?;
    render(&Exercises { site: &services.site, frame: &frame, lines: latest.into_iter().map(Line).collect() })
}
