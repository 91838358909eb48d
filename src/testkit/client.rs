//! A buyer's HTTP client for a seller, which verifies the quotes and receipts that it gets.

use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use counterfoil_verify::ap2::{self, Checkout};
use counterfoil_verify::jose::{Jws, json};
use counterfoil_verify::ledger::ReceiptProof;
use counterfoil_verify::money::Money;
use counterfoil_verify::spiffe::{Seller, SignerDocument, TrustBundle};
use counterfoil_verify::{quote, receipt};
use serde_json::{Value, json};

use crate::http::client;

const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_WAIT_SECONDS: u64 = 10;

/// The protocols over which a client can call a seller's flight API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// Call the seller with plain JSON over HTTP
    Rest,
    /// Call the seller over the Model Context Protocol
    Mcp,
    /// Call the seller over the Agent2Agent protocol, version 1.0
    A2a,
}

/// The result of a seller's operation: its JSON output, or the seller's JSON refusal.
pub type Answer = Result<Value, Value>;

/// A call to a seller's flight API, which can be sent over REST, MCP or A2A.
#[derive(Clone, Debug)]
pub struct Request {
    /// The operation's name: `search_flights` or `create_checkout`.
    pub operation: &'static str,
    /// The operation's JSON input.
    pub input: Value,
    /// The bearer token for the `Authorization` header, if any.
    pub bearer: Option<String>,
}

/// A seller's signed quote or checkout. Its signature has been verified, unless it came straight from `unchecked`.
#[derive(Clone, Debug)]
pub struct Quote {
    /// The seller's public URL.
    pub seller: String,
    /// The signed quote, as a compact JWS.
    pub jws: String,
    /// The quote's decoded payload.
    pub claims: Value,
    pub(super) checkout: Checkout,
}

impl Quote {
    /// Parses a signed quote or checkout without verifying its signature.
    pub fn unchecked(seller: &str, jws: &str) -> anyhow::Result<Self> {
        let claims = Jws::parse(jws)?.claims()?.into();
        Ok(Self {
            seller: seller.into(),
            jws: jws.into(),
            claims,
            checkout: Checkout::from_own_records(jws)?,
        })
    }

    /// Returns the quote's total price.
    pub fn total(&self) -> Money {
        self.checkout.total()
    }
}

/// An HTTP client that calls one seller over one protocol.
#[derive(Clone)]
pub struct Client {
    /// The seller's base URL.
    pub url: String,
    /// The protocol that operations are sent over.
    pub protocol: Protocol,
    /// A `ledger:read` bearer token, for a seller whose ledger is not public. It is sent with GET requests.
    pub ledger_token: Option<String>,
    pub(super) http: reqwest::Client,
}

/// Returns how long to wait, if the seller shed the request unprocessed and asks for a retry soon.
fn shed_for(reply: &client::Reply) -> Option<Duration> {
    let code = json::parse(&reply.body).ok()?["error"]["code"].clone();
    let seconds = client::field(&reply.headers, "retry-after")?
        .parse()
        .ok()
        .filter(|seconds| *seconds <= MAX_WAIT_SECONDS)?;
    (code == "rate_limited" || code == "overloaded").then(|| Duration::from_secs(seconds))
}

impl Client {
    /// Creates a client for the seller at `url`. It does not connect until the first request.
    pub fn new(url: &str, protocol: Protocol) -> anyhow::Result<Self> {
        let url: crate::util::base_url::BaseUrl = url.parse()?;
        let http = client::client_for(url.as_str(), Duration::from_secs(120))?;
        Ok(Self { url: url.to_string(), protocol, ledger_token: None, http })
    }

    pub(super) async fn send(
        &self,
        request: reqwest::RequestBuilder,
        bearer: Option<&String>,
    ) -> anyhow::Result<client::Reply> {
        let request = bearer.into_iter().fold(request, reqwest::RequestBuilder::bearer_auth);
        let mut retries_left = 5;
        loop {
            let reply =
                client::send(request.try_clone().context("the request is malformed")?, MAX_REPLY_BYTES).await;
            // Repeating the same call is the only safe way to learn whether a broken one was carried out.
            let wait = match &reply {
                Ok(reply) => shed_for(reply),
                Err(client::Error::Broken) => Some(Duration::from_secs(1)),
                Err(_) => None,
            };
            let Some(wait) = wait.filter(|_| retries_left > 0) else {
                return reply.with_context(|| format!("no answer from {}; is the seller running?", self.url));
            };
            retries_left -= 1;
            tokio::time::sleep(wait).await;
        }
    }

    /// Sends a GET to `path` on the seller, and returns the body. Fails unless the status is 2xx.
    pub async fn get_text(&self, path: &str) -> anyhow::Result<String> {
        let reply =
            self.send(self.http.get(format!("{}{path}", self.url)), self.ledger_token.as_ref()).await?;
        if !reply.status.is_success() {
            let error = &json::parse(&reply.body).unwrap_or_default()["error"];
            let text = |name: &str| error[name].as_str().unwrap_or_default().to_owned();
            let remedy = match reply.status.as_u16() {
                401 => text("remedy") + " Give the token as --token, or as COUNTERFOIL_TOKEN.",
                _ => text("remedy"),
            };
            bail!("{}{path} answered {}. {} {remedy}", self.url, reply.status, text("message"));
        }
        Ok(String::from_utf8(reply.body)?)
    }

    /// Sends a GET to `path` on the seller, and parses the body as JSON. Fails unless the status is 2xx.
    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        Ok(json::parse(self.get_text(path).await?.as_bytes())?)
    }

    /// Sends one operation over the client's protocol, and returns the seller's output or refusal.
    pub async fn call(&self, request: &Request) -> anyhow::Result<Answer> {
        let Request { operation, input, bearer } = request;
        let post = |path: &str| self.http.post(format!("{}{path}", self.url));
        let rpc = |method, params| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = match self.protocol {
            Protocol::Rest => post(&format!("/v1/{operation}")).json(input),
            Protocol::Mcp => post("/mcp")
                .header("mcp-protocol-version", "2025-11-25")
                .json(&rpc("tools/call", json!({"name": operation, "arguments": input}))),
            Protocol::A2a => {
                let parts = json!([{"data": {"action": operation, "input": input}}]);
                let message = json!({"messageId": uuid::Uuid::new_v4(), "role": "ROLE_USER", "parts": parts});
                post("/a2a")
                    .header("a2a-version", "1.0")
                    .json(&rpc("SendMessage", json!({"message": message})))
            }
        };
        let reply = self.send(request, bearer.as_ref()).await?;
        let body = json::parse(&reply.body)
            .with_context(|| format!("the seller answered {} with no JSON", reply.status))?;
        let output = match self.protocol {
            _ if body.get("jsonrpc").is_none() => body,
            _ if body.get("error").is_some() => body["error"]["data"].clone(),
            Protocol::Mcp => {
                json::parse(body["result"]["content"][0]["text"].as_str().unwrap_or_default().as_bytes())
                    .with_context(|| format!("the seller answered {body}"))?
            }
            _ => body["result"]["message"]["parts"][0]["data"].clone(),
        };
        ensure!(output.is_object(), "the seller's answer is neither an output nor a refusal");
        Ok(if output.get("error").is_some() { Err(output) } else { Ok(output) })
    }

    /// Searches for flights with no bearer token, and returns the quotes or the seller's refusal. Each quote is
    /// verified against the seller's SVID (its SPIFFE certificate).
    pub async fn search(&self, input: Value) -> anyhow::Result<Result<Vec<Quote>, Value>> {
        let reply = match self.call(&Request { operation: "search_flights", input, bearer: None }).await? {
            Ok(reply) => reply,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let seller = self.signer_of(&reply).await?;
        let verify = |option: &Value| {
            let jws = option["quote_jws"].as_str().unwrap_or_default();
            quote::verify(jws, &seller).context("the quote does not verify")?;
            let quote = Quote::unchecked(&seller.url, jws)?;
            let terms = ["id", "currency", "total"];
            ensure!(
                terms.iter().all(|name| quote.claims[name] == option[name]),
                "the quote is not the one that is signed"
            );
            Ok(quote)
        };
        reply["options"]
            .as_array()
            .context("the reply has no options")?
            .iter()
            .map(verify)
            .collect::<Result<_, _>>()
            .map(Ok)
    }

    /// Fetches the proof that the seller's ledger contains this receipt. Returns `None` if the seller has no such sale.
    pub(crate) async fn receipt_proof(&self, receipt_jws: &str) -> anyhow::Result<Option<ReceiptProof>> {
        let reply = self
            .send(self.http.post(format!("{}/ledger/receipt", self.url)).body(receipt_jws.to_owned()), None)
            .await?;
        ensure!(matches!(reply.status.as_u16(), 200 | 404), "the seller answered {}", reply.status);
        Ok(reply.status.is_success().then(|| serde_json::from_slice(&reply.body)).transpose()?)
    }

    /// Fetches the key that a reply names as its signer, and verifies it against the seller's published root keys
    /// (trust bundle). Returns the key with the seller's public URL.
    pub async fn signer_of(&self, reply: &Value) -> anyhow::Result<Seller> {
        let kid = reply["evidence"]["signer"]["kid"]
            .as_str()
            .and_then(counterfoil_verify::jose::Digest::parse)
            .context("the reply names no signer")?;
        let bundle = TrustBundle::from_json(&self.get("/.well-known/spiffe-bundle.json").await?)?;
        let document: SignerDocument =
            json::typed(&self.get(&format!("/.well-known/spiffe-svid.json?kid={kid}")).await?)?;
        Ok(document.seller(&bundle, jiff::Timestamp::now())?)
    }

    /// Verifies that the seller signed every receipt in a reply, and that each is for this purchase.
    pub async fn verify_receipts(
        &self,
        reply: &Value,
        request: &Request,
        quote: &Quote,
    ) -> anyhow::Result<()> {
        let Seller { key, .. } = self.signer_of(reply).await?;
        receipt::verify(reply["receipt_jws"].as_str().unwrap_or_default(), &key, &quote.checkout)
            .context("the receipt does not verify")?;
        for side in ["checkout", "payment"] {
            if let Some(chain) = request.input["mandate_ap2"][side].as_str() {
                let receipt = reply["ap2"][format!("{side}_receipt")].as_str().unwrap_or_default();
                ap2::verify_receipt(receipt, &key, chain)
                    .with_context(|| format!("the AP2 {side} receipt does not verify"))?;
            }
        }
        Ok(())
    }
}
