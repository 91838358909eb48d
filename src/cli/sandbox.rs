//! A temporary seller that runs inside this process, for `demo`, `exercise` and `test-agent`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::init;
use crate::app::{App, Server};
use crate::config::{Config, DEFAULT_FILE};
use crate::testkit::Wallet;

pub(super) struct Sandbox {
    pub app: Arc<App>,
    pub wallet: Wallet,
    pub config_file: PathBuf,
    /// Where it listens, which differs from its public URL if a proxy is in front of it.
    pub address: SocketAddr,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<()>,
    _folder: TempDir,
}

impl Sandbox {
    /// Starts a seller in a temporary folder. `tables` returns its configuration text. Environment variables are
    /// ignored.
    pub async fn start(
        listen: SocketAddr,
        tables: impl FnOnce(&Wallet, &std::path::Path) -> anyhow::Result<String>,
    ) -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new().prefix("counterfoil-").tempdir()?;
        let wallet = Wallet::create(folder.path())?;
        let tables = tables(&wallet, folder.path())?;
        let text = |listen| format!("listen = \"{listen}\"\n{tables}");
        let server = Server::bind(Config::parse(&text(listen), folder.path())?).await?;

        let app = server.app.clone();
        let config_file = folder.path().join(DEFAULT_FILE);
        let address = server.addresses.public;
        init::write_new(&config_file, &text(address))?;
        let (stop, stopped) = oneshot::channel();
        let serving = tokio::spawn(server.run(async { drop(stopped.await) }));
        Ok(Self {
            wallet: wallet.with_operator(&app.location.keys().0),
            app,
            config_file,
            address,
            stop,
            serving,
            _folder: folder,
        })
    }

    pub fn url(&self) -> &str {
        self.app.services.site.seller.public_url.as_str()
    }

    pub async fn finish(self) -> anyhow::Result<()> {
        drop(self.stop);
        Ok(self.serving.await?)
    }
}
