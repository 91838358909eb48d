//! The configuration tables that say who may authorize a purchase, and who may call the API.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::ensure;
use counterfoil_verify::jose::Digest;
use serde::Deserialize;
use url::Url;

use crate::util::base_url::BaseUrl;

/// An issuer that the merchant trusts to sign buyers' spending permissions (mandates) or the
/// credentials in their wallets.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Authority {
    pub issuer: BaseUrl,
    pub jwks_file: Option<PathBuf>,
    pub jwks_url: Option<Url>,
    pub revocation: Revocation,
    #[serde(default)]
    pub receipt_reference: ReceiptReference,
    #[serde(default)]
    pub payment_audiences: Vec<String>,
    #[serde(default)]
    pub credential_types: Vec<String>,
    pub signs_mandates: Option<bool>,
    pub roots_file: Option<PathBuf>,
    pub certificate_subject: Option<String>,
    #[serde(default)]
    pub status_origins: Vec<BaseUrl>,
}

impl Authority {
    /// Whether this issuer is trusted to sign buyers' spending permissions (mandates). The default is true unless it is
    /// configured as an issuer of wallet credentials (`credential_types`).
    pub fn signs_mandates(&self) -> bool {
        self.signs_mandates.unwrap_or(self.credential_types.is_empty())
    }

    pub(super) fn validate(&self) -> anyhow::Result<()> {
        let issuer = &self.issuer;
        ensure!(
            self.jwks_file.is_none() || self.jwks_url.is_none(),
            "the authority {issuer} has both jwks_file and jwks_url; keep one"
        );
        ensure!(
            !self.credential_types.is_empty() || (self.roots_file.is_none() && self.signs_mandates()),
            "the authority {issuer} is set up for credentials, so list their vct values in credential_types"
        );
        ensure!(
            self.certificate_subject.is_none() || self.roots_file.is_some(),
            "the authority {issuer} has a certificate_subject, so it needs a roots_file"
        );
        for origin in &self.status_origins {
            ensure!(
                origin.path().is_empty() && (origin.is_https() || origin.is_loopback()),
                "the authority {issuer} has {origin} in status_origins; write https:// and a host, with no path"
            );
        }
        Ok(())
    }
}

/// Whether to ask a trusted issuer, before each charge, if it has revoked the buyer's spending permission (mandate).
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Revocation {
    Live,
    None,
}

/// Which hash a receipt uses to cite the buyer's signed authorization (mandate): the one in the Agent Payments Protocol
/// (AP2) specification, or the one that the AP2 SDK expects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ReceiptReference {
    #[default]
    Spec,
    Sdk,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Buyer {
    pub domain: String,
    pub jwks_file: Option<PathBuf>,
    pub jwks_url: Option<Url>,
    #[serde(default)]
    pub revoked_kids: Vec<Digest>,
}

/// The settings and limits for guests: buyers that the configuration does not list, and that are identified by a key
/// published in DNS and signed with DNSSEC.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Guests {
    pub accepted: bool,
    pub ceiling_minor: u32,
    pub mandate_max_seconds: u32,
    pub purchases_per_day: u64,
    pub attempts_per_domain_per_day: u64,
    pub resolver: Option<SocketAddr>,
    pub trust_anchor_file: Option<PathBuf>,
}

impl Default for Guests {
    fn default() -> Self {
        Self {
            accepted: false,
            ceiling_minor: 100_000,
            mandate_max_seconds: 600,
            purchases_per_day: 20,
            attempts_per_domain_per_day: 10,
            resolver: None,
            trust_anchor_file: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Policy {
    pub require_envelope: bool,
    pub revoked_tokens: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self { require_envelope: true, revoked_tokens: Vec::new() }
    }
}
