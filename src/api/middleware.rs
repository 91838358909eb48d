//! The middleware that runs before every handler: it assigns a request id, applies the limits, and reads the body.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes, HttpBody as _};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse as _, Response};
use http_body_util::BodyExt as _;
use tracing::Instrument as _;

use super::common::reply;
use super::common::request::RequestBody;
use super::{RequestMeta, Services, checkout_page};
use crate::config::Network;
use crate::http::Connection;
use crate::http::MemoryPermit;
use crate::http::client::field;
use crate::model::id::RequestId;
use crate::model::{Code, Refusal};

const MAX_BODY_BYTES: usize = 256 * 1024;
const BODY_DEADLINE: Duration = Duration::from_secs(10);
/// The largest request or response, in bytes, that is handled without reserving memory from the server's shared budget.
/// Ordinary messages fit, and the limits on connections and calls bound their total.
const FREE_BYTES: usize = 16 * 1024;
const FREE_PARSED_BYTES: usize = 48 * 1024;

pub(super) async fn receive(State(services): State<Arc<Services>>, request: Request, next: Next) -> Response {
    let request_id: RequestId = services.clock.fresh();
    let path = request.uri().path();
    let is_ucp = path.starts_with("/ucp/");
    let page_headers = checkout_page::is_page(path).then(|| request.headers().clone());
    let span = tracing::info_span!("request", %request_id);
    let mut response = admit(&services, request_id.clone(), request, next)
        .instrument(span)
        .await
        .unwrap_or_else(|refusal| {
            services.count_if_shed(refusal.code);
            if let Some(headers) = &page_headers {
                return checkout_page::sorry(&services.site, &refusal, headers);
            }
            let refused = refusal.unrecorded(&request_id);
            if is_ucp {
                reply::with_refusal_headers(refused.refusal.code, Json(refused.ucp_body()))
            } else {
                refused.into_response()
            }
        });
    if let Ok(id) = HeaderValue::from_str(request_id.as_str()) {
        response.headers_mut().insert("x-request-id", id);
    }
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn admit(
    services: &Services,
    request_id: RequestId,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    let connection = parts.extensions.remove::<Arc<Connection>>();
    let connection =
        connection.ok_or_else(|| Code::InternalError.because("The request has no connection."))?;
    let client = client(connection.peer.ip(), &parts.headers, &services.site.trusted_proxies);
    let is_monitoring = matches!(parts.uri.path(), "/health" | "/metrics");
    services.admission.admit_client(client, is_monitoring)?;
    if !is_monitoring {
        services.check_capacity()?;
    }

    let memory = MemoryPermit::default();
    let body = match read_body(services, &memory, &parts, body).await {
        Err(refusal) if refusal.code == Code::Overloaded => return Err(refusal),
        read => RequestBody(read),
    };
    // Duplicate `Authorization` headers are joined into one invalid value, so they are refused instead of one being
    // picked.
    let authorization = field(&parts.headers, header::AUTHORIZATION.as_str());
    parts.extensions.insert(RequestMeta { request_id, authorization, memory: memory.clone(), client });
    parts.extensions.insert(body);

    let is_read = parts.method == Method::GET;
    let _working = connection.working();
    let response = next.run(Request::from_parts(parts, Body::empty())).await;
    if response.body().size_hint().exact().is_none() {
        // A streamed file may take long, so each chunk that the client takes restarts its wait.
        let connection = connection.clone();
        let note_progress = move |frame| {
            connection.start_waiting();
            frame
        };
        return Ok(response.map(|body| Body::new(body.map_frame(note_progress))));
    }
    if is_read { hold_until_sent(services, response).await } else { Ok(response) }
}

/// Returns the client's IP address: the last `X-Forwarded-For` hop that is not a trusted proxy, or else the peer.
/// Earlier hops are ignored, because the client can forge them.
fn client(peer: IpAddr, headers: &HeaderMap, proxies: &[Network]) -> IpAddr {
    let is_proxy =
        |address: IpAddr| proxies.iter().any(|network| network.0.contains(&address.to_canonical()));
    let forwarded = is_proxy(peer).then(|| field(headers, "x-forwarded-for")).flatten().unwrap_or_default();
    let address =
        |text: &str| text.parse().or_else(|_| text.parse().map(|with_port: SocketAddr| with_port.ip())).ok();
    let mut hops = forwarded.rsplit(',').map(str::trim).map_while(address);
    hops.find(|hop| !is_proxy(*hop)).unwrap_or(peer)
}

async fn read_body(
    services: &Services,
    memory: &MemoryPermit,
    head: &Parts,
    mut body: Body,
) -> Result<Bytes, Refusal> {
    let too_large = || {
        Code::RequestTooLarge.stating(format!("The body is larger than the limit of {MAX_BODY_BYTES} bytes."))
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let headers = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
    let head_bytes = headers.sum::<usize>() + head.uri.path_and_query().map_or(0, |path| path.as_str().len());
    // Reserve extra for a large request, because the connection's own buffers grow with it.
    let hold = |bytes: usize| {
        let is_ordinary = head_bytes + bytes <= FREE_BYTES;
        services.admission.reserve_memory(memory, if is_ordinary { 0 } else { bytes + 4 * FREE_BYTES })
    };
    let read = async {
        let declared = body.size_hint().lower() as usize;
        hold(declared)?;
        let mut bytes = Vec::with_capacity(declared);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Code::RequestInvalid.because("The body was cut short."))?;
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
            if bytes.len() > MAX_BODY_BYTES {
                return Err(too_large());
            }
            hold(bytes.capacity())?;
        }
        services.admission.reserve_memory(memory, parsed_size(&bytes).saturating_sub(FREE_PARSED_BYTES))?;
        Ok(bytes.into())
    };
    let late = |_| {
        Code::RequestInvalid.stating(format!("The body did not arrive within {} s.", BODY_DEADLINE.as_secs()))
    };
    tokio::time::timeout(BODY_DEADLINE, read).await.map_err(late)?
}

/// Returns a generous estimate of the bytes of memory that this JSON text takes once parsed.
fn parsed_size(json: &[u8]) -> usize {
    let count = |mark| memchr::memchr_iter(mark, json).count();
    4 * json.len() + 640 * count(b'{') + 128 * count(b'[') + 96 * count(b',')
}

/// Counts a large response body against the shared memory limit until it has been sent, which may take long with a slow
/// client.
async fn hold_until_sent(services: &Services, response: Response) -> Result<Response, Refusal> {
    struct Held(Bytes, MemoryPermit);
    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    if response.body().size_hint().lower() <= FREE_BYTES as u64 {
        return Ok(response);
    }
    let (parts, body) = response.into_parts();
    let bytes =
        body.collect().await.map_err(|_| Code::InternalError.because("The reply could not be written."))?;
    let held = Held(bytes.to_bytes(), MemoryPermit::default());
    // Reserve twice the length, because the body's buffer grew by doubling.
    services.admission.reserve_memory(&held.1, 2 * held.0.len())?;
    Ok(Response::from_parts(parts, Bytes::from_owner(held).into()))
}
