//! The HTTP client for a witness: an outside server that cosigns ledger checkpoints.

use std::time::Duration;

use counterfoil_verify::jose::{Digest, WitnessKey};
use counterfoil_verify::ledger::merkle::Node;
use reqwest::{RequestBuilder, StatusCode};

use crate::config;
use crate::http::client;
use crate::util::base_url::BaseUrl;

const TIME_LIMIT: Duration = Duration::from_secs(5);
const SIZE_LIMIT: usize = 64 * 1024;

pub(crate) struct Witness {
    pub key: WitnessKey,
    url: BaseUrl,
    monitoring_url: BaseUrl,
    client: reqwest::Client,
}

/// The response of a witness (an outside server that cosigns the ledger's root hash) to a request to cosign. Only
/// `Cosigned` carries a signature; the other variants are unauthenticated claims.
pub(crate) enum Answer {
    /// The outside witness server cosigned the submitted ledger checkpoint. Holds the witness's signature line.
    Cosigned(String),
    /// The witness server declined to cosign, because the ledger it last cosigned had this many entries. The request
    /// must be sent again with a consistency proof from that size.
    Knows(u64),
    Inconsistent,
}

impl Witness {
    pub fn new(config::Witness { url, monitoring_url, key }: &config::Witness) -> anyhow::Result<Self> {
        let monitoring_url = monitoring_url.as_ref().unwrap_or(url).clone();
        Ok(Self {
            key: key.0.clone(),
            client: client::client_for(url.as_str(), TIME_LIMIT)?,
            url: url.clone(),
            monitoring_url,
        })
    }

    /// Asks the witness server to cosign `note`, the ledger's signed size and Merkle root. `proof` shows that the
    /// ledger extends its first `old` entries. The error text is safe to show in `/health`.
    pub async fn submit(&self, old: u64, proof: &[Node], note: &str) -> Result<Answer, String> {
        let hashes: String = proof.iter().map(|node| format!("{node}\n")).collect();
        let request = self.client.post(format!("{}/add-checkpoint", self.url));
        let (status, body) = send(request.body(format!("old {old}\n{hashes}\n{note}"))).await?;
        match status {
            StatusCode::OK => {
                let line = self.key.cosignature(&format!("{note}{body}")).map(|(_, line)| line.to_owned());
                line.map(Answer::Cosigned).ok_or("its answer has no cosignature under the configured key".into())
            }
            StatusCode::CONFLICT => Ok(body.trim().parse().map_or(Answer::Inconsistent, Answer::Knows)),
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => Ok(Answer::Inconsistent),
            StatusCode::NOT_FOUND | StatusCode::FORBIDDEN => {
                Err("it does not know this log's origin and key; give it those that `counterfoil keys list` shows".into())
            }
            other => Err(format!("it answered {other}")),
        }
    }

    /// Fetches the latest checkpoint (signed size and Merkle root) that the witness server holds for the ledger named
    /// `origin`. Returns `None` on any failure.
    pub async fn held(&self, origin: &str) -> Option<String> {
        let url = format!("{}/{}/checkpoint", self.monitoring_url, hex::encode(Digest::of(origin).bytes()));
        send(self.client.get(url))
            .await
            .ok()
            .filter(|(status, _)| *status == StatusCode::OK)
            .map(|(_, note)| note)
    }
}

async fn send(request: RequestBuilder) -> Result<(StatusCode, String), String> {
    let reply = client::send(request, SIZE_LIMIT).await.map_err(|error| error.to_string())?;
    Ok((reply.status, String::from_utf8_lossy(&reply.body).into()))
}
