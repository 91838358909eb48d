//! The files of an order that its buyer may download.

use jiff::{SignedDuration, Timestamp};

use super::{AdjustmentKind, Order, Seller};

pub(crate) struct Download<'a> {
    /// The file's position among all of the order's files.
    pub number: usize,
    pub title: String,
    /// The URL or name of the file, which the buyer must not be shown.
    pub file: &'a str,
    /// The buyer's link.
    pub link: String,
}

impl Order {
    /// Returns when the links to this order's files stop working, or `None` if it has no files.
    pub fn downloads_end(&self, seller: &Seller) -> Option<Timestamp> {
        let days = SignedDuration::from_hours(24 * i64::from(seller.download_days.get()));
        self.placed()?.downloadable_at?.checked_add(days).ok()
    }

    /// Returns the files that are paid for, and not paid back. Anyone can make a test purchase, so one gets files only
    /// from a shop on loopback.
    pub fn downloads(&self, seller: &Seller) -> Vec<Download<'_>> {
        let is_paid = (self.sale.attempt.details.rail.is_live() || seller.public_url.is_loopback())
            && !self.is_paid_back()
            && self.withholding().all(|adjustment| adjustment.kind == AdjustmentKind::Refund);
        let Some(session) = self.session.as_ref().filter(|_| is_paid) else { return Vec::new() };
        let (page, progress) = (session.permalink(&seller.public_url), self.progress());
        let files = session.priced.lines.iter().zip(&progress).flat_map(|(line, progress)| {
            (1..).zip(&line.files).map(move |(part, file)| {
                let title = if line.files.len() == 1 {
                    line.title.clone()
                } else {
                    format!("{} ({part})", line.title)
                };
                (progress.to_refund() > 0).then_some((title, file))
            })
        });
        let download = |(number, kept): (usize, Option<(String, _)>)| {
            let (title, file): (_, &String) = kept?;
            Some(Download { number, title, file, link: format!("{page}/download?file={number}") })
        };
        (1..).zip(files).filter_map(download).collect()
    }
}
