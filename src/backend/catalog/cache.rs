//! Keeps the current catalog in memory, and reloads it when its file or feed changes.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::SystemTime;

use anyhow::Context as _;
use arc_swap::ArcSwap;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use tokio::sync::oneshot;

use super::formats::ReadingRules;
use super::products::Catalog;
use super::source::{Source, Version};
use crate::util::clock;

/// The delay before a failed feed is fetched again, unless the regular refresh interval is shorter.
const RETRY: SignedDuration = SignedDuration::from_secs(30);

pub(crate) struct CatalogSettings {
    pub source: Option<Source>,
    pub rules: ReadingRules,
    pub refresh: SignedDuration,
    /// How much older a stock count may be than the file that contains it.
    pub stock_lag: SignedDuration,
    pub data: PathBuf,
}

pub(crate) struct CatalogCache {
    settings: CatalogSettings,
    serving: ArcSwap<Catalog>,
    watch: Mutex<Watch>,
}

/// The state that the catalog's background reload job keeps between runs.
#[derive(Default)]
struct Watch {
    /// The modification times and sizes of the catalog and inventory files when they were last loaded. The `seen` field
    /// has the same values from the latest check for changes.
    read: Stamp,
    seen: Stamp,
    /// When the catalog's feed URL is next due to be fetched. The `conditions` field has the conditional HTTP headers
    /// for that request.
    due_at: Timestamp,
    conditions: HeaderMap,
    was_refused: bool,
    written_at: Option<Timestamp>,
    /// Whether a reload left freed memory that the next job run should return to the operating system.
    has_garbage: bool,
    /// A handle that keeps alive the thread that loaded the current catalog. Dropping it ends that thread.
    keeper: Option<mpsc::Sender<()>>,
}

/// The (modification time, size in bytes) of the catalog file and of the inventory file, in that order, used to detect
/// changes. An entry is `None` if there is no such file.
type Stamp = [Option<(SystemTime, u64)>; 2];

impl CatalogCache {
    /// Creates an empty cache. The catalog is loaded separately, because most commands need no products.
    pub fn new(settings: CatalogSettings) -> Self {
        Self { settings, serving: ArcSwap::default(), watch: Mutex::default() }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.serving.load_full()
    }

    pub fn is_stale(&self) -> bool {
        self.watch.lock().was_refused
    }

    pub fn written_at(&self) -> Option<Timestamp> {
        self.watch.lock().written_at
    }

    pub fn serve(&self, text: &str, written_at: Timestamp) -> anyhow::Result<()> {
        let counted_at = match &self.settings.rules.inventory {
            Some(file) => {
                Timestamp::try_from(file.metadata().with_context(|| file.display().to_string())?.modified()?)?
            }
            None => written_at,
        };
        let as_of = clock::after(counted_at, -self.settings.stock_lag);
        let catalog = self.catalog().followed_by(text, as_of, &self.settings.rules)?;
        self.serving.store(catalog.into());
        self.watch.lock().written_at = Some(written_at);
        Ok(())
    }

    /// Loads the catalog at startup. If a feed cannot be read, its last good saved copy is served instead.
    pub async fn load(self: &Arc<Self>, now: Timestamp) -> anyhow::Result<()> {
        let Some(source) = &self.settings.source else { return Ok(()) };
        let Err(error) = self.read(source, now).await else { return Ok(()) };
        let Some(copy) = source.copy_in(&self.settings.data).filter(|copy| copy.exists()) else {
            return Err(error);
        };
        tracing::error!(error = format!("{error:#}"), "the feed's last good version is served in its place");
        self.take_up(Source::File(copy), HeaderMap::new(), now).await.map(drop)
    }

    /// Reloads the catalog if its file has changed or its feed is due. Returns whether a new catalog is being served.
    pub async fn reload(self: &Arc<Self>, now: Timestamp) -> anyhow::Result<bool> {
        let Some(source) = &self.settings.source else { return Ok(false) };
        let stamp = self.stamp();
        let (is_due, has_garbage) = {
            let mut watch = self.watch.lock();
            let is_due = match source {
                // Wait until the file is unchanged between two runs, so that a half-saved file is not served.
                Source::File(_) => std::mem::replace(&mut watch.seen, stamp) == stamp && watch.read != stamp,
                Source::Feed(_) => {
                    watch.due_at <= now || watch.due_at > clock::after(now, self.settings.refresh)
                }
            };
            (is_due, std::mem::take(&mut watch.has_garbage))
        };
        if has_garbage {
            // Run a short-lived thread: mimalloc purges long-freed memory when a thread that allocated ends.
            std::thread::Builder::new().spawn(|| std::hint::black_box(Box::new(0u8)))?;
        }
        if is_due { self.read(source, now).await } else { Ok(false) }
    }

    fn stamp(&self) -> Stamp {
        let catalog = if let Some(Source::File(path)) = &self.settings.source { Some(path) } else { None };
        [catalog, self.settings.rules.inventory.as_ref()].map(|path| {
            let file = path?.metadata().ok()?;
            Some((file.modified().ok()?, file.len()))
        })
    }

    async fn read(self: &Arc<Self>, source: &Source, now: Timestamp) -> anyhow::Result<bool> {
        let before = self.stamp();
        let conditions = self.watch.lock().conditions.clone();
        let outcome = self.take_up(source.clone(), conditions, now).await;
        let pause = if outcome.is_ok() { self.settings.refresh } else { self.settings.refresh.min(RETRY) };
        let mut watch = self.watch.lock();
        watch.read = before;
        watch.due_at = clock::after(now, pause);
        watch.was_refused = outcome.is_err();
        watch.has_garbage = true;
        outcome
    }

    /// Reads the catalog from `source` and starts serving it. Returns `false` if the feed is unchanged.
    ///
    /// Each version is read on its own thread, which keeps the catalog until it is replaced. The allocator returns
    /// memory to the operating system when the thread that allocated it frees it and ends.
    async fn take_up(
        self: &Arc<Self>,
        source: Source,
        conditions: HeaderMap,
        now: Timestamp,
    ) -> anyhow::Result<bool> {
        let cache = self.clone();
        let runtime = tokio::runtime::Handle::current();
        let (tell, told) = oneshot::channel();
        let (keeper, replaced) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            let version = runtime.block_on(source.read_if_changed(conditions, now));
            let outcome = version.and_then(|version| {
                version.map(|version| cache.serve_and_keep(version, &source)).transpose()
            });
            let held = matches!(outcome, Ok(Some(_))).then(|| cache.catalog());
            drop((cache, tell.send(outcome)));
            _ = replaced.recv();
            drop(held);
        })?;
        let Some(conditions) = told.await.context("reading the catalog failed; report this as a fault")??
        else {
            return Ok(false);
        };
        let mut watch = self.watch.lock();
        watch.keeper = Some(keeper);
        watch.conditions = conditions;
        Ok(true)
    }

    fn serve_and_keep(&self, version: Version, source: &Source) -> anyhow::Result<HeaderMap> {
        self.serve(&version.text, version.written_at).with_context(|| source.name())?;
        if let Some(Err(error)) = source.copy_in(&self.settings.data).map(|copy| version.keep_at(&copy)) {
            tracing::warn!(error = format!("{error:#}"), "cannot keep a copy of the feed");
        }
        Ok(version.conditions)
    }
}
