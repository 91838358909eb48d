//! The console page that shows the latest runs of the test vectors.

use askama::Template;
use axum::response::Response;

use super::visit::{Frame, Visit, render};
use crate::api::Site;
use crate::model::{ExerciseRun, Refusal, TestResult};

#[derive(Template)]
#[template(path = "exercises.html")]
struct Exercises<'a> {
    site: &'a Site,
    frame: &'a Frame,
    runs: Vec<ExerciseRun>,
}

pub(super) async fn page(Visit { services, frame, .. }: Visit) -> Result<Response, Refusal> {
    let mut runs = services.ledger.exercise_runs().await?;
    runs.iter_mut().for_each(|run| run.results.sort_by_key(|vector| vector.result));
    render(&Exercises { site: &services.site, frame: &frame, runs })
}
