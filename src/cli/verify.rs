use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Common, Ending, plain};
use crate::ap2::{self, Authorization, Checkout, CredentialIssuer, Recipient, Usage, Verifier};
use crate::files;
use crate::jose::{KeySet, PublicKey, TrustAnchors};

#[derive(clap::Args)]
pub(super) struct Verify {
    /// JSON files shaped like the vectors in fixtures/. `buy --save` writes one
    #[arg(required = true)]
    file: Vec<PathBuf>,
    /// Show each hop, disclosure and constraint
    #[arg(long)]
    explain: bool,
}

#[derive(Deserialize)]
struct Case {
    #[serde(default, with = "jiff::fmt::serde::timestamp::second::optional")]
    now: Option<Timestamp>,
    issuer_jwks: KeySet,
    #[serde(default, deserialize_with = "anchors")]
    issuer_roots: TrustAnchors,
    #[serde(default)]
    credential_types: Vec<String>,
    expected_aud: String,
    expected_nonce: String,
    seller_jwk: PublicKey,
    checkout_jwt: String,
    checkout_chain: String,
    payment_chain: String,
    usage: Option<Usage>,
    merchant_category: Option<String>,
}

fn anchors<'de, D: serde::Deserializer<'de>>(source: D) -> Result<TrustAnchors, D::Error> {
    match Vec::<String>::deserialize(source)?.as_slice() {
        [] => Ok(TrustAnchors::default()),
        pems => TrustAnchors::from_pem(&pems.join("\n")).map_err(serde::de::Error::custom),
    }
}

impl Case {
    fn judge(&self, explain: bool) -> (Result<(Checkout, Authorization), ap2::Error>, Option<String>) {
        let checkout = match Checkout::signed_by(&self.checkout_jwt, &self.seller_jwk) {
            Ok(checkout) => checkout,
            Err(error) => return (Err(error), None),
        };
        let (history, now) = (|_: &_| self.usage, self.now.unwrap_or_else(Timestamp::now));
        let recipient = Recipient::new(&self.expected_aud, &self.expected_nonce);
        let bank = [CredentialIssuer::new(&self.credential_types)
            .keys(self.issuer_jwks.clone())
            .anchors(self.issuer_roots.clone())];
        // Trust for credentials is not trust for mandate roots.
        let authorities =
            if self.credential_types.is_empty() { &self.issuer_jwks } else { &KeySet::default() };
        let verifier =
            Verifier::new(authorities, &checkout, recipient, now).credential_issuers(&bank).history(&history);
        let verifier =
            self.merchant_category.as_deref().map_or(verifier, |category| verifier.category(category));
        let explanation = explain.then(|| verifier.explain(&self.checkout_chain, &self.payment_chain));
        let verdict = verifier.verify(&self.checkout_chain, &self.payment_chain);
        (verdict.map(|authorization| (checkout, authorization)), explanation)
    }
}

impl Verify {
    pub fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let (mut accepted, mut unreadable) = (true, 0);
        for path in &self.file {
            match files::read_json(path) {
                Ok(case) => accepted &= self.report(path, &case, common),
                Err(error) if self.file.len() == 1 => return Err(error),
                Err(error) => {
                    eprintln!("counterfoil: {}", plain(&error.to_string()));
                    unreadable += 1;
                }
            }
        }
        anyhow::ensure!(unreadable == 0, "{unreadable} of the files could not be used");
        Ok(Ending::of(accepted))
    }

    fn report(&self, path: &Path, case: &Case, common: &Common) -> bool {
        let (verdict, explanation) = case.judge(self.explain);
        let (mut line, summary) = match &verdict {
            Ok((checkout, authorization)) => {
                let proviso = if authorization.statuses().is_empty() {
                    ""
                } else {
                    ", if the credential is not revoked; its status list was not read"
                };
                let date = authorization.scheduled_for().map(|date| {
                    format!(" on {date} and no sooner, so a seller that charges at once refuses them")
                });
                let message = format!(
                    "the mandates authorize {}{}{proviso}",
                    authorization.amount(),
                    date.unwrap_or_default()
                );
                let derived = derived(checkout, authorization);
                (
                    json!({"verdict": "accept", "ap2_error": null, "message": message, "derived": derived, "mandates": authorization.mandates()}),
                    format!("accept: {message}"),
                )
            }
            Err(error) => (
                json!({"verdict": "refuse", "ap2_error": error.code(), "message": error.to_string()}),
                format!("refuse ({}): {error}", error.code()),
            ),
        };
        line["file"] = json!(path.to_string_lossy());
        if let Some(explanation) = &explanation {
            line["explanation"] = json!(explanation);
        }
        common.report(
            &line,
            plain(&format!("{}{}: {summary}", explanation.unwrap_or_default(), path.display())),
        );
        verdict.is_ok()
    }
}

fn derived(checkout: &Checkout, authorization: &Authorization) -> Value {
    json!({
        "checkout_hash": checkout.hash(),
        "quote_hash": checkout.quote_hash(),
        "open_checkout_hash": authorization.open_checkout_hash(),
        "checkout_receipt_reference": authorization.checkout_references().spec,
        "payment_receipt_reference": authorization.payment_references().spec,
        "checkout_receipt_reference_sdk": authorization.checkout_references().sdk,
        "payment_receipt_reference_sdk": authorization.payment_references().sdk,
    })
}
