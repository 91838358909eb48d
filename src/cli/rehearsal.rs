//! A throwaway seller in this process, for `demo` and `exercise`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::init;
use crate::buyer::Wallet;
use crate::config::{Config, DEFAULT_FILE};
use crate::doors::Server;
use crate::seller::Seller;

pub(super) struct Rehearsal {
    pub seller: Arc<Seller>,
    pub wallet: Wallet,
    pub config_file: PathBuf,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<()>,
    _folder: TempDir,
}

impl Rehearsal {
    /// `tables` gives the configuration, which sees nothing of the environment.
    pub async fn start(
        listen: SocketAddr,
        tables: impl FnOnce(&Wallet, &std::path::Path) -> anyhow::Result<String>,
    ) -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new().prefix("counterfoil-").tempdir()?;
        let wallet = Wallet::create(folder.path())?;
        let tables = tables(&wallet, folder.path())?;
        let text = |listen| format!("listen = \"{listen}\"\n{tables}");
        let server = Server::bind(Config::parse(&text(listen), folder.path())?).await?;

        let (seller, config_file) = (server.seller.clone(), folder.path().join(DEFAULT_FILE));
        init::write_new(&config_file, &text(seller.config.listen))?;
        let (stop, stopped) = oneshot::channel();
        let serving = tokio::spawn(server.run(async { drop(stopped.await) }));
        Ok(Self {
            wallet: wallet.with_operator(&seller.config.keys().0),
            seller,
            config_file,
            stop,
            serving,
            _folder: folder,
        })
    }

    pub fn url(&self) -> &str {
        self.seller.config.public_url.as_str()
    }

    pub async fn finish(self) -> anyhow::Result<()> {
        drop(self.stop);
        Ok(self.serving.await?)
    }
}
