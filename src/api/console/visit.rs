//! Authenticates and authorizes a request to the console.

use std::collections::HashMap;
use std::sync::Arc;

use askama::Template;
use axum::http::request::Parts;
use axum::http::{Method, Uri, header};
use axum::response::{IntoResponse as _, Redirect, Response};
use counterfoil_verify::jose::Digest;

use crate::api::common::request::{RequestBody, RequestMeta};
use crate::api::common::services::{Services, Site};
use crate::api::common::{browser, credential, page};
use crate::model::{Call, Code, Operator, Refusal, Scope};

pub(super) const COOKIE: &str = "counterfoil_console";

/// The permission that a console page requires.
#[derive(Clone, Copy)]
pub(super) enum Needs {
    Nothing,
    /// The page requires read access to the audit ledger: either the ledger is public, or the viewer's token has the
    /// `ledger:read` scope.
    Ledger,
    LedgerOrOrders,
    /// The page requires a token with any one of these scopes, even if the audit ledger is public.
    Scope(&'static [Scope]),
}

/// An authorized request to the console, with its form fields parsed.
pub(super) struct Visit {
    pub services: Arc<Services>,
    pub meta: RequestMeta,
    pub uri: Uri,
    pub frame: Frame,
    pub cookie: Option<String>,
    fields: HashMap<String, String>,
}

/// The data that every console page needs for its header and forms.
#[derive(Clone, Default)]
pub(super) struct Frame {
    pub base: String,
    pub operator: Option<Operator>,
    pub sees_ledger: bool,
    /// Whether the viewer is signed in with a session cookie, and so can sign out.
    pub has_session: bool,
    /// The anti-CSRF token that forms must send back. It is derived from the viewer's credential, so other sites cannot
    /// know it.
    pub form_token: String,
    /// The current section of the console, such as `/orders`, taken from the second segment of the URL's path.
    pub section: String,
}

impl Frame {
    pub fn of_a_stranger(site: &Site) -> Self {
        Self { base: site.console_base(), sees_ledger: site.ledger_is_public, ..Self::default() }
    }

    pub fn may(&self, scope: Scope) -> bool {
        self.operator.as_ref().is_some_and(|operator| operator.may(scope))
    }

    pub fn reads(&self) -> bool {
        self.may(Scope::OrdersRead)
    }

    pub fn writes(&self) -> bool {
        self.may(Scope::OrdersWrite)
    }

    pub fn counts(&self) -> bool {
        self.may(Scope::StockWrite)
    }

    /// Returns the path of the current section's first page, or of the front page.
    pub fn way_back(&self) -> &'static str {
        self.sections()
            .into_iter()
            .map(|(path, _)| path)
            .find(|path| *path == self.section)
            .unwrap_or_default()
    }

    /// Returns the navigation links that the viewer may open, as (path, label).
    pub fn sections(&self) -> Vec<(&'static str, &'static str)> {
        let all = [
            ("", "Today", true),
            ("/orders", "Orders", self.reads()),
            ("/stock", "Stock", self.reads() || self.counts()),
            ("/customers", "Customers", self.reads()),
            ("/report", "Report", self.reads()),
            ("/summary", "Summary", self.sees_ledger),
            ("/exercises", "Test vectors", self.sees_ledger),
        ];
        all.into_iter().filter(|(.., is_open)| *is_open).map(|(path, label, _)| (path, label)).collect()
    }
}

impl Visit {
    pub async fn admit(
        services: Arc<Services>,
        meta: RequestMeta,
        parts: Parts,
        body: RequestBody,
        needs: Needs,
    ) -> Result<Self, Refusal> {
        let cookie = browser::cookie(&parts.headers, COOKIE).map(str::to_owned);
        let session = if let Some(secret) = &cookie {
            services.authorizer.load_full().signed_in(secret).await?
        } else {
            None
        };
        let has_session = session.is_some();
        let token = credential::bearer_token(&meta).map(str::to_owned);
        let secret = if has_session { &cookie } else { &token };
        let operator = session.or_else(|| services.authorizer.load_full().operator(token.as_ref()?).ok());
        let is_a_reader = operator.as_ref().is_some_and(|operator| operator.may(Scope::LedgerRead));
        let closed = || Code::OperatorRequired.because("Sign in to see this page.");
        let ledger = (is_a_reader || services.site.ledger_is_public).then_some(()).ok_or_else(closed);
        let frame = Frame {
            base: services.site.console_base(),
            sees_ledger: ledger.is_ok(),
            form_token: secret
                .as_ref()
                .map(|secret| Digest::of_json(&("form", secret)).to_string())
                .unwrap_or_default(),
            section: parts.uri.path().split('/').nth(2).map(|step| format!("/{step}")).unwrap_or_default(),
            operator,
            has_session,
        };
        match (needs, &frame.operator) {
            (Needs::Nothing, _) => {}
            (Needs::LedgerOrOrders, _) if frame.reads() || (has_session && frame.counts()) => {}
            (Needs::Ledger, Some(operator)) if has_session && ledger.is_err() => {
                drop(operator.clone().require(&[Scope::LedgerRead])?)
            }
            (Needs::Ledger | Needs::LedgerOrOrders, _) => ledger?,
            (Needs::Scope(scopes), Some(operator)) => drop(operator.clone().require(scopes)?),
            (Needs::Scope(_), None) => return Err(closed()),
        }
        let visit =
            Self { services, meta, uri: parts.uri, frame, cookie, fields: browser::form_fields(body)? };
        let is_signing_in = visit.frame.section == "/sign-in" || visit.frame.operator.is_none();
        let has_token =
            is_signing_in || Digest::of(visit.field("form_token")) == Digest::of(&visit.frame.form_token);
        // Compare with `Host` instead of the public URL, because the console may have its own address.
        let host = parts.headers.get(header::HOST);
        let is_ours =
            |origin: &str| origin.split_once("://").zip(host).is_some_and(|((_, named), host)| named == host);
        if parts.method == Method::POST
            && !(has_token && browser::is_from_our_own_page(&parts.headers, is_ours))
        {
            let refusal = Code::OriginForbidden
                .because("Nothing was changed. The form came from another site, or from an earlier session.");
            return Err(refusal.remedied("Load the page again, and send it from there."));
        }
        Ok(visit)
    }

    /// Returns the form fields whose names start with `prefix`, as (rest of the name, trimmed value), sorted by name.
    pub fn fields_starting(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        let named =
            self.fields.iter().filter_map(|(name, value)| Some((name.strip_prefix(prefix)?, value.trim())));
        named.collect::<std::collections::BTreeMap<_, _>>().into_iter()
    }

    /// Returns a form field's trimmed value, or an empty string if the field is missing.
    pub fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", |value| value.trim())
    }

    /// Returns the id in the URL's path, such as the order id in `/console/orders/{id}`.
    pub fn name(&self) -> &str {
        self.uri.path().split('/').nth(3).unwrap_or_default()
    }

    /// Returns the idempotency key to embed in this page's forms, so that submitting a form twice acts only once.
    pub fn action_id(&self) -> &str {
        self.meta.request_id.as_str()
    }

    pub fn call(&self, operation: &'static str) -> Call {
        let call = Call::new(&self.services.clock, self.meta.request_id.clone(), operation, "console");
        self.frame.operator.iter().fold(call, |call, operator| call.by(&operator.subject))
    }

    pub fn go_to(&self, path: &str) -> Response {
        Redirect::to(&format!("{}/console{path}", self.frame.base)).into_response()
    }
}

/// Renders a console page with its security headers. The referrer policy is `same-origin`, because `no-referrer` would
/// make a form's `Origin` header null.
pub(super) fn render(page: &impl Template) -> Result<Response, Refusal> {
    page::render_under(page::POLICY, "same-origin", page)
}
