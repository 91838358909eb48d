//! Opens the files that buyers download. They pass through this server, so a buyer never learns a file's lasting URL.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::Method;
use url::Url;

use crate::http::{self, Fetcher, UrlTrust};

/// The folder, beside the configuration file, that has the merchant's own copies.
const FOLDER: &str = "downloads";
const MAX_REDIRECTS: usize = 3;
const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const FINISH_WITHIN: Duration = Duration::from_secs(3600);

pub(crate) struct Downloads {
    folder: PathBuf,
    fetcher: Arc<Fetcher>,
}

pub(crate) struct OpenFile {
    pub name: String,
    pub content: Content,
}

pub(crate) enum Content {
    Local(std::fs::File),
    Remote(reqwest::Response),
}

impl Downloads {
    pub fn new(config_folder: PathBuf, fetcher: Arc<Fetcher>) -> Self {
        Self { folder: config_folder.join(FOLDER), fetcher }
    }

    /// Opens a file by the URL or name that the catalog gives. A copy in the downloads folder comes first, because
    /// WooCommerce lets nobody fetch its own. An error says what the merchant can do.
    pub async fn open(&self, file: &str) -> Result<OpenFile, String> {
        let url = Url::parse(file).ok().filter(Url::has_host);
        let path = url.as_ref().map_or(file.into(), |url| percent_decode_str(url.path()).decode_utf8_lossy());
        let path = Path::new(&*path);
        let name = path.file_name().map_or("download".into(), |name| name.to_string_lossy().into_owned());
        let content = match (self.copy_of(path), url) {
            (Some(copy), _) => {
                std::fs::File::open(copy).map(Content::Local).map_err(|error| error.to_string())
            }
            (None, Some(url)) => self.fetch(url).await.map(Content::Remote),
            (None, None) => Err("there is no such file".into()),
        };
        let content = content.map_err(|why| {
            format!("{why}; put a copy of {name} in the folder {FOLDER}, beside the settings")
        })?;
        Ok(OpenFile { name, content })
    }

    /// Returns the file in the downloads folder whose path is the longest end of `path`.
    fn copy_of(&self, path: &Path) -> Option<PathBuf> {
        let names: Vec<_> = path.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        (0..names.len())
            .map(|skipped| self.folder.join(names.iter().skip(skipped).collect::<PathBuf>()))
            .find(|copy| copy.is_file())
    }

    /// The catalog may come from a feed, and the reply goes to a buyer, so only public addresses are asked.
    async fn fetch(&self, mut url: Url) -> Result<reqwest::Response, String> {
        for _ in 0..=MAX_REDIRECTS {
            let request =
                self.fetcher.request(Method::GET, &url, UrlTrust::Untrusted).map_err(|why| why.0)?;
            let reply = tokio::time::timeout(ANSWER_WITHIN, request.timeout(FINISH_WITHIN).send()).await;
            let reply = reply
                .map_or(Err(http::client::Error::TimedOut), |reply| Ok(reply?))
                .map_err(|why| why.to_string())?;
            let is_a_page = http::client::field(reply.headers(), "content-type")
                .is_some_and(|kind| kind.starts_with("text/html"));
            match http::client::field(reply.headers(), "location").and_then(|next| url.join(&next).ok()) {
                Some(next) if reply.status().is_redirection() => url = next,
                _ if !reply.status().is_success() => {
                    return Err(format!("its server answered {}", reply.status()));
                }
                _ if is_a_page => return Err("its server answered with a web page".into()),
                _ => return Ok(reply),
            }
        }
        Err("its server redirects too often".into())
    }
}
