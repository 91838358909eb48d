//! Replies that a browser saves as a file.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse as _, Response};
use futures_util::{StreamExt as _, stream};

pub(in crate::api) fn file(name: &str, content_type: &'static str, body: impl Into<Body>) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type.into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
        (header::CACHE_CONTROL, "no-store".into()),
    ];
    (headers, body.into()).into_response()
}

pub(in crate::api) fn csv(name: &str, body: impl Into<Body>) -> Response {
    file(name, "text/csv; charset=utf-8", body)
}

/// Sends a CSV file of any length, a page at a time. `page` returns some lines, and the cursor of the next page if there
/// is one. A failure breaks the connection, so that nobody takes a part of the file for the whole.
pub(in crate::api) fn paged_csv<C, E, F>(
    name: &str,
    header: &'static str,
    first: C,
    page: impl Fn(C) -> F + Send + 'static,
) -> Response
where
    C: Send + 'static,
    E: std::error::Error + Send + Sync + 'static,
    F: Future<Output = Result<(String, Option<C>), E>> + Send + 'static,
{
    let pages = stream::try_unfold(Some(first), move |cursor| {
        let next = cursor.map(&page);
        async move { if let Some(next) = next { next.await.map(Some) } else { Ok(None) } }
    });
    csv(name, Body::from_stream(stream::iter([Ok(header.to_owned())]).chain(pages)))
}
