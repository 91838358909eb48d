//! Sends a buyer a file that they have paid for.

use std::io::Read as _;

use axum::body::Body;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::visit::Visit;
use super::{layout, order};
use crate::api::common::download;
use crate::model::{Code, Refusal};
use crate::orders::{Content, OpenFile};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const CHUNK_BYTES: u64 = 64 * 1024;

pub(super) async fn send(mut visit: Visit) -> Result<Response, Refusal> {
    let (order, _) = order::find(&mut visit).await?;
    let services = &visit.services;
    let seller = &services.site.seller;
    let is_current = order.downloads_end(seller).is_some_and(|end| services.clock.now() < end);
    let number = visit.parameter("file").and_then(|number| number.parse().ok());
    let Some(wanted) =
        order.downloads(seller).into_iter().find(|each| is_current && Some(each.number) == number)
    else {
        return Ok(layout::apology(&services.site, &visit.words, "sorry-download-ended", Code::NotFound));
    };
    let opened = services.downloads.open(wanted.file).await;
    services.orders.note_download(&wanted, opened.as_ref().err()).await?;
    let Ok(OpenFile { name, content }) = opened else {
        return Ok(layout::apology(&services.site, &visit.words, "sorry-download", Code::BackendUnavailable));
    };
    let body = match content {
        Content::Local(file) => Body::from_stream(futures_util::stream::try_unfold(file, next_chunk)),
        // As a stream it has no known length, so the middleware does not gather it in memory.
        Content::Remote(reply) => Body::from_stream(Body::new(reqwest::Body::from(reply)).into_data_stream()),
    };
    let mut response = download::file("download", "application/octet-stream", body);
    let disposition = format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(&name, ESCAPED));
    if let Ok(value) = HeaderValue::try_from(disposition) {
        response.headers_mut().insert(header::CONTENT_DISPOSITION, value);
    }
    Ok(response)
}

async fn next_chunk(file: std::fs::File) -> std::io::Result<Option<(Vec<u8>, std::fs::File)>> {
    let read = move || {
        let mut chunk = Vec::new();
        let length = (&file).take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        Ok((length > 0).then_some((chunk, file)))
    };
    tokio::task::spawn_blocking(read).await?
}
