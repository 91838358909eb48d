//! The `ledger receipt` command, which verifies a receipt against the ledger.

use std::path::PathBuf;

use anyhow::bail;
use counterfoil_verify::ledger::{ReceiptProof, Signers};
use counterfoil_verify::spiffe::SignerDocument;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Source;
use super::verify::read_bundle;
use crate::cli::{Common, Ending, plain};

#[derive(clap::Args)]
pub(in crate::cli) struct Options {
    /// The signed receipt (the receipt_jws of a purchase's reply), or a file that holds it
    receipt: String,
    /// Trust only the seller's root keys in this file, saved from /.well-known/spiffe-bundle.json
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Keys {
    bundle: Value,
    signers: Vec<SignerDocument>,
}

pub(super) async fn run(source: Source, options: Options, common: &Common) -> anyhow::Result<Ending> {
    let is_a_token = options.receipt.starts_with("eyJ") && options.receipt.matches('.').count() == 2;
    let text =
        if is_a_token { options.receipt } else { crate::util::files::read_text(options.receipt.as_ref())? };
    let receipt = text.trim().trim_matches('"');
    let pinned = options.bundle.as_deref().map(read_bundle).transpose()?;
    let (proof, Keys { bundle, signers }): (Option<ReceiptProof>, _) = match &source {
        Source::Store(app) => {
            let ledger = &app.services.ledger;
            let now = app.services.clock.now();
            (
                ledger.receipt_proof(receipt.into()).await?,
                Keys { bundle: ledger.bundle(now).await?, signers: ledger.signers().await? },
            )
        }
        Source::Url(client, _) => (
            client.receipt_proof(receipt).await?,
            serde_json::from_value(client.get("/.well-known/key-history.json").await?)?,
        ),
        Source::File { .. } => {
            bail!("a receipt is verified against a seller or its store, so give --url in place of --file")
        }
    };
    let verified = Signers::verify(&bundle, pinned.as_ref(), &signers)
        .map_err(|finding| finding.to_string())
        .and_then(|signers| {
            let proof = proof.ok_or("the ledger has no sale with this receipt")?;
            proof.check(receipt, &signers).map(|()| proof.entry)
        });
    match &verified {
        Ok(entry) => {
            let text = format!("The receipt verifies. Entry {} recorded it at {}.", entry.seq, entry.at);
            common.report(&json!({"verdict": "valid", "entry": entry}), plain(&text));
        }
        Err(why) => common.report(
            &json!({"verdict": "invalid", "message": why}),
            plain(&format!("The receipt does not verify: {why}.")),
        ),
    }
    Ok(Ending::of(verified.is_ok()))
}
