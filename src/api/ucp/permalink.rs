//! UCP permalinks: links that list items, create a checkout for them, and redirect the browser to its page. Following a
//! permalink never pays.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use counterfoil_verify::jose;
use serde_json::{Value, json};

use super::{habits, requests};
use crate::api::{RequestMeta, Services, checkout_page};
use crate::model::{Code, Refusal};
use crate::shop::CartRequest;

const MAX_URL_BYTES: usize = 4096;

/// JSON pointers to the checkout objects that the query parameters of a buy link (UCP permalink) may fill in: the
/// buyer, the language, the shipping address and the shipping option. Line items come from the link's path instead.
const PARENTS: [&str; 4] =
    ["/buyer", "/context", "/fulfillment/methods/0/destinations/0", "/fulfillment/methods/0/groups/0"];

pub(super) async fn follow(
    State(services): State<Arc<Services>>,
    Extension(meta): Extension<RequestMeta>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let ours = services.clone();
    let request_id = meta.request_id.clone();
    let mut inbound = services.inbound(&meta, "ucp.permalink", "page");
    let work = async move {
        let made = async {
            ours.admit_anonymous(&mut inbound)?;
            let request = read(&uri)?;
            ours.admission.spend_anonymous_lines(inbound.client, request.lines.len())?;
            ours.shop.create_for_a_person(&request, &*ours, &mut inbound.call).await
        };
        match made.await {
            Ok(session) => Ok(session.continue_url(&ours.site.seller.public_url)),
            Err(refusal) => Err(ours.refuse(&mut inbound, refusal, None).await),
        }
    };
    match services.detach(request_id, work).await {
        Ok(page) => (
            [(header::CACHE_CONTROL, "no-store"), (header::REFERRER_POLICY, "no-referrer")],
            Redirect::to(&page),
        )
            .into_response(),
        Err(refused) if matches!(refused.refusal.code, Code::RequestInvalid | Code::RequestTooLarge) => {
            checkout_page::sorry(&services.site, &Code::NotFound.because(refused.refusal.message), &headers)
        }
        Err(refused) => checkout_page::sorry(&services.site, &refused.refusal, &headers),
    }
}

fn read(uri: &Uri) -> Result<CartRequest, Refusal> {
    if uri.path_and_query().is_some_and(|target| target.as_str().len() > MAX_URL_BYTES) {
        return Err(Code::RequestTooLarge.because(format!("A permalink may have {MAX_URL_BYTES} bytes.")));
    }
    // Chat apps and mail programs often encode the colons and commas.
    let items = uri.path().rsplit('/').next().unwrap_or_default().to_owned();
    let encoded = [("%3A", ":"), ("%3a", ":"), ("%2C", ","), ("%2c", ",")];
    let items = encoded.into_iter().fold(items, |items, (code, mark)| items.replace(code, mark));
    let lines: Option<Vec<_>> = items.split(',').map(line).collect();
    let lines =
        lines.ok_or_else(|| Refusal::invalid("its path is not item:quantity pairs, joined by commas"))?;
    let mut input = json!({"line_items": lines, "buyer": {}, "context": {}, "fulfillment": {"methods": [{"destinations": [{}], "groups": [{}]}]}});
    let mut seen = HashSet::new();
    let mut codes = Vec::new();
    for (name, value) in url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
        let pointer = format!("/{}", name.trim_start_matches('/'));
        let (parent, last) = pointer.rsplit_once('/').unwrap_or_default();
        match (parent, last.parse::<u8>()) {
            ("/discounts/codes", Ok(index)) => codes.push((index, value.clone())),
            _ if PARENTS.contains(&parent)
                && let Some(Value::Object(members)) = input.pointer_mut(parent) =>
            {
                members.insert(last.into(), value.as_ref().into());
            }
            _ => continue,
        }
        if value.contains(char::is_control) || !seen.insert(pointer) {
            return Err(Refusal::invalid("a parameter comes twice, or holds a control character"));
        }
    }
    codes.sort();
    input["discounts"] = json!({"codes": codes.into_iter().map(|(_, code)| code).collect::<Vec<_>>()});
    habits::tidy(&mut input);
    requests::checkout(&input)
}

/// Parses one `item:quantity` pair from the path of a buy link (UCP permalink) into a line item. An item id with
/// characters other than letters, digits and `._-` is written as `~` followed by its base64url.
fn line(pair: &str) -> Option<Value> {
    let (token, quantity) = pair.split_once(':')?;
    let id = match token.strip_prefix('~') {
        Some(encoded) => {
            String::from_utf8(jose::decode(encoded).ok()?).ok().filter(|id| !id.contains(char::is_control))?
        }
        None => token
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
            .then(|| token.into())?,
    };
    let quantity: u32 = Some(quantity).filter(|digits| !digits.starts_with(['0', '+']))?.parse().ok()?;
    Some(json!({"item": {"id": id}, "quantity": quantity}))
}
