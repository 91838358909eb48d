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

/// An issuer that the merchant trusts to sign mandates (permissions to buy), to issue the credentials with which
/// people's wallets sign mandates, or both.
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

/// The settings for one signer of AP2 mandates (permissions to buy): which hash receipts cite its mandates by, and
/// which other audiences its payment mandates may name.
#[derive(Clone, Default)]
pub(crate) struct Conventions {
    pub receipt_reference: ReceiptReference,
    /// The audiences (`aud` values), other than this seller, that are accepted in this signer's payment mandates.
    pub payment_audiences: Vec<String>,
}

impl Conventions {
    /// Chooses the hash by which a receipt identifies a buyer's mandate: the AP2 specification's form or the AP2 SDK's,
    /// whichever this signer's agents expect.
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

    /// Whether the seller asks this issuer, at each purchase, if the buyer's mandate has been revoked.
    pub fn is_asked(&self) -> bool {
        self.revocation == Revocation::Live
    }
}

fn well_known(issuer: &BaseUrl) -> Result<Url, url::ParseError> {
    format!("{issuer}/.well-known/jwks.json").parse()
}
