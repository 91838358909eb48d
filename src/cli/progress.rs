//! A progress line on standard error for long commands. It appears only on a terminal, and is cleared afterwards.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(super) struct Progress(ProgressBar);

impl Progress {
    pub fn start(task: &'static str) -> Self {
        let progress = Self::new(task, "{spinner} {msg} ({elapsed})");
        progress.0.enable_steady_tick(Duration::from_millis(200));
        progress
    }

    /// Starts a progress line that counts up to this many ledger entries.
    pub fn counting(task: &'static str, entries: u64) -> Self {
        let progress = Self::new(task, "{msg}: {human_pos} of {human_len} entries");
        progress.0.set_length(entries);
        progress
    }

    /// Awaits `work`, and shows a spinner labelled `task` until it finishes.
    pub async fn during<T>(task: &'static str, work: impl Future<Output = T>) -> T {
        let _shown = Self::start(task);
        work.await
    }

    fn new(task: &'static str, template: &str) -> Self {
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
        Self(
            ProgressBar::no_length()
                .with_style(style)
                .with_message(task)
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn advance(&self, entries: usize) {
        self.0.inc(entries as u64);
    }

    /// Prints a permanent line to standard error, even if that is not a terminal.
    pub fn note(&self, line: &str) {
        self.0.suspend(|| eprintln!("{}", super::plain(line)));
    }
}
