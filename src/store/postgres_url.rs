//! Parses a PostgreSQL URL and connects to it. Whenever TLS is used, the server's certificate and name are verified.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject as _;
use rustls_platform_verifier::BuilderVerifierExt as _;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Result;
use crate::config::Secret;

/// A parsed PostgreSQL URL, with its TLS setup.
pub(super) struct Address {
    config: tokio_postgres::Config,
    tls: Option<MakeRustlsConnect>,
}

impl Address {
    /// Parses a PostgreSQL URL and its TLS options. Errors never include the URL, which can contain a password.
    pub fn parse(Secret(url): &Secret) -> anyhow::Result<Self> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        // The driver supports neither `sslrootcert` nor `sslmode=verify-*`, so both are handled here.
        let option = |name| {
            url::form_urlencoded::parse(query.as_bytes())
                .find(|(found, _)| found == name)
                .map(|(_, value)| value)
        };
        let rest = query
            .split('&')
            .filter(|pair| !pair.starts_with("sslrootcert=") && !pair.starts_with("sslmode=verify-"));
        let url = format!("{base}?{}", rest.collect::<Vec<_>>().join("&"));
        let parsed = url.trim_end_matches('?').parse::<tokio_postgres::Config>().map_err(anyhow::Error::from);
        let mut config =
            parsed.context("the database's URL must look like postgres://user:password@host/database")?;
        config.application_name("counterfoil").keepalives_idle(Duration::from_secs(60));
        // Hosts are tried in order, so a dead one must time out early enough to leave time for the next.
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(3));
        }

        let roots = option("sslrootcert");
        let verifies = option("sslmode").is_some_and(|mode| mode.starts_with("verify-"));
        let is_local =
            config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        // "prefer" would let anyone on the network turn TLS off.
        let uses_tls = match config.get_ssl_mode() {
            SslMode::Disable => false,
            SslMode::Prefer => verifies || roots.is_some() || !is_local,
            _ => true,
        };
        config.ssl_mode(if uses_tls { SslMode::Require } else { SslMode::Disable });
        Ok(Self {
            tls: uses_tls.then(|| tls(roots.as_deref().filter(|file| *file != "system"))).transpose()?,
            config,
        })
    }

    pub async fn connect(&self) -> Result<Client> {
        Ok(match self.tls.clone() {
            Some(tls) => driven(self.config.connect(tls).await?),
            None => driven(self.config.connect(NoTls).await?),
        })
    }
}

fn driven((client, connection): (Client, impl Future<Output: Send> + Send + 'static)) -> Client {
    tokio::spawn(connection);
    client
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

fn tls(roots_file: Option<&str>) -> anyhow::Result<MakeRustlsConnect> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder =
        rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = match roots_file {
        None => builder.with_platform_verifier()?,
        Some(file) => {
            let found = CertificateDer::pem_file_iter(file)
                .with_context(|| format!("cannot read the sslrootcert {file}"))?;
            let mut roots = rustls::RootCertStore::empty();
            roots.add_parsable_certificates(found.flatten());
            ensure!(!roots.is_empty(), "the sslrootcert {file} has no PEM certificate");
            builder.with_root_certificates(roots)
        }
    };
    Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
}
