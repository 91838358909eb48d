//! Authorities: the issuers that the merchant trusts to state that a person authorized a purchase.

use std::path::Path;

use anyhow::Context as _;
use counterfoil_verify::ap2::References;
use counterfoil_verify::jose::{Digest, KeySet, TrustAnchors};
use url::Url;

use super::keys::KeySource;
use crate::config::{self, ReceiptReference, Revocation};
use crate::http::UrlTrust;
use crate::util::base_url::BaseUrl;
use crate::util::files;

/// An issuer that the merchant trusts to sign mandates, to issue the credentials with which people's wallets sign
/// mandates, or both.
pub(crate) struct Authority {
    pub issuer: BaseUrl,
    pub keys: KeySource,
    pub signs_mandates: bool,
    pub credential_types: Vec<String>,
    pub anchors: TrustAnchors,
    pub conventions: Conventions,
    pub(super) status_origins: Vec<BaseUrl>,
    pub(super) url_trust: UrlTrust,
    revocation: Revocation,
}

/// The AP2 settings that differ from one mandate signer to another.
#[derive(Clone, Default)]
pub(crate) struct Conventions {
    pub receipt_reference: ReceiptReference,
    /// The audiences, other than this seller, that the signer's payment mandates may be addressed to.
    pub payment_audiences: Vec<String>,
}

impl Conventions {
    /// Returns the hash by which a receipt cites its mandate, in the form that this signer's agents expect.
    pub fn cite(&self, references: References) -> Digest {
        match self.receipt_reference {
            ReceiptReference::Spec => references.spec,
            ReceiptReference::Sdk => references.sdk,
        }
    }
}

impl Authority {
    pub(super) fn listed(table: &config::Authority, folder: &Path) -> anyhow::Result<Self> {
        let config::Authority { issuer, jwks_file, jwks_url, roots_file, .. } = table;
        let keys = match KeySource::configured(jwks_file, jwks_url, folder)? {
            Some(keys) => keys,
            // If the merchant configures only root certificates, no keys are fetched.
            None if roots_file.is_some() => KeySource::File(KeySet::default()),
            None => KeySource::url(well_known(issuer)?, UrlTrust::Configured),
        };
        let mut anchors = TrustAnchors::default();
        if let Some(file) = roots_file {
            anchors = TrustAnchors::from_pem(&files::read_text(&folder.join(file))?)
                .with_context(|| file.display().to_string())?;
        }
        if let Some(subject) = &table.certificate_subject {
            anchors = anchors.with_subject(subject);
        }
        Ok(Self {
            issuer: issuer.clone(),
            keys,
            signs_mandates: table.signs_mandates(),
            credential_types: table.credential_types.clone(),
            anchors,
            conventions: Conventions {
                receipt_reference: table.receipt_reference,
                payment_audiences: table.payment_audiences.clone(),
            },
            status_origins: Some(table.status_origins.clone())
                .filter(|listed| !listed.is_empty())
                .unwrap_or(vec![issuer.clone()]),
            url_trust: UrlTrust::Configured,
            revocation: table.revocation,
        })
    }

    pub(super) fn known_by_url(issuer: &BaseUrl) -> anyhow::Result<Self> {
        Ok(Self {
            issuer: issuer.clone(),
            keys: KeySource::url(well_known(issuer)?, UrlTrust::Untrusted),
            signs_mandates: true,
            credential_types: Vec::new(),
            anchors: TrustAnchors::default(),
            conventions: Conventions::default(),
            status_origins: vec![issuer.clone()],
            url_trust: UrlTrust::Untrusted,
            revocation: Revocation::Live,
        })
    }

    /// Whether this authority is asked, at each purchase, if the mandate has been revoked (check 10).
    pub fn is_asked(&self) -> bool {
        self.revocation == Revocation::Live
    }
}

fn well_known(issuer: &BaseUrl) -> Result<Url, url::ParseError> {
    format!("{issuer}/.well-known/jwks.json").parse()
}
