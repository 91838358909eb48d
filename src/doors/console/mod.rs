//! The ledger in a browser. It only reads.

mod chart;
mod overview;
mod transaction;

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::Uri;
use axum::response::Response;
use axum::routing::{MethodRouter, get};
use serde::Deserialize;

use super::{Routes, ledger, page, reply};
use crate::config::Config;
use crate::ledger::{Entry, EntryType};
use crate::seller::{Arrival, Refusal, Seller};

const EXERCISES_A_PAGE: usize = 200;

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/console", guarded(overview::page))
        .route("/console/exercises", guarded(exercises))
        .route("/console/transactions/{id}", guarded(transaction::page))
}

fn guarded<F>(page: fn(Arc<Seller>, Uri) -> F) -> MethodRouter<Arc<Seller>>
where
    F: Future<Output = Result<Response, Refusal>> + Send + 'static,
{
    get(async move |State(seller): State<Arc<Seller>>, Extension(arrival): Extension<Arrival>, uri: Uri| {
        let outcome = async { ledger::check_access(&seller, &arrival).map(|()| page(seller, uri))?.await };
        reply::answer(&arrival, outcome.await)
    })
}

/// An entry, as a line of a table.
struct Line(Entry);

impl Line {
    fn time(&self) -> String {
        self.0.at.get(..19).unwrap_or(&self.0.at).replace('T', " ")
    }

    fn what(&self) -> String {
        let words = self.0.kind.replace(['.', '_'], " ");
        let mut letters = words.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
    }

    fn tone(&self) -> &'static str {
        match self.0.fact("reason") {
            Some(_) => "bad",
            None if self.0.is(EntryType::CheckoutCompleted) => "good",
            None => "",
        }
    }

    fn amount(&self) -> String {
        self.0.amount().map(|amount| amount.to_string()).unwrap_or_default()
    }

    fn fact(&self, name: &str) -> &str {
        self.0.fact(name).unwrap_or_default()
    }

    fn caller(&self) -> &str {
        self.0.facts.get("actor").and_then(|actor| actor["domain"].as_str()).unwrap_or_default()
    }
}

#[derive(Template)]
#[template(path = "exercises.html")]
struct Exercises<'a> {
    config: &'a Config,
    lines: Vec<Line>,
}

async fn exercises(seller: Arc<Seller>, uri: Uri) -> Result<Response, Refusal> {
    #[derive(Deserialize)]
    struct From {
        #[serde(default)]
        after: String,
    }
    let after = reply::query::<From>(&uri)?.after.replace('\0', "");
    let latest = seller.store.read(move |db| db.latest_by_exercise(after, EXERCISES_A_PAGE)).await?;
    page::render(&Exercises { config: &seller.config, lines: latest.into_iter().map(Line).collect() })
}
