//! Builds the merchant's list of alerts from stored state, and stores the failures (faults) that raise alerts.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::sql::{Row, params, to_json};
use super::{Command, Db, Result, Store, Tx};
use crate::model::id::QuoteId;
use crate::model::{Alert, AlertKind, AttemptRecord, Status};

/// The handling state of one alert: when it was seen, when it was emailed, and whether it was dismissed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AlertMark {
    /// When the alert was first seen to be active. `None` once it is no longer active.
    pub seen_at: Option<Timestamp>,
    /// When the alert was last emailed, which may have been during an earlier occurrence.
    pub mailed_at: Option<Timestamp>,
    pub is_dismissed: bool,
}

impl Db {
    /// Returns the alerts that need a person's attention, most urgent first. Dismissed alerts are left out.
    pub fn alerts(&mut self, now: Timestamp) -> Result<Vec<Alert>> {
        let mut alerts = self.alerts_with_dismissed(now)?;
        if !alerts.is_empty() {
            let marks = self.alert_marks()?;
            alerts.retain(|alert| !marks.get(&alert.id).is_some_and(|mark| mark.is_dismissed));
        }
        Ok(alerts)
    }

    pub fn alerts_with_dismissed(&mut self, now: Timestamp) -> Result<Vec<Alert>> {
        let mut alerts = self.all("SELECT since, body FROM faults WHERE failures >= needed", &[], fault)?;
        for AttemptRecord { attempt, status } in self.unresolved(now)? {
            if let Status::Reserved(pending) = status {
                alerts.push(Alert::payment_unresolved(&attempt, &pending));
            }
        }
        alerts.extend(self.open_strays()?.iter().map(Alert::stray_payment));
        for quote in self.orders_with_refund_due()? {
            alerts.extend(Alert::refund_owed(&self.order_of(&quote)?));
        }
        for unanswered in self.unanswered_refunds()? {
            let order = self.order_of(&unanswered.quote)?;
            alerts.push(Alert::refund_unanswered(
                &order,
                &unanswered.name,
                &unanswered.refund,
                unanswered.asked_at,
            ));
        }
        for backend_order in self.failing_backend_orders()? {
            alerts.extend(
                backend_order.fault.as_ref().map(|fault| Alert::backend_order_failing(&backend_order, fault)),
            );
        }
        alerts.extend(
            self.failing_receivers()?
                .iter()
                .map(|(to, count, since)| Alert::undelivered(to, *count, since.unwrap_or(now))),
        );
        alerts.sort_by(|a, b| (a.kind, a.since, &a.id).cmp(&(b.kind, b.since, &b.id)));
        Ok(alerts)
    }

    pub fn orders_with_refund_due(&mut self) -> Result<Vec<QuoteId>> {
        let statement = "SELECT quote_id FROM orders WHERE may_owe = 1 ORDER BY at, quote_id";
        self.all(statement, &[], Row::quote)
    }

    pub fn fault(&mut self, id: &str) -> Result<Option<Alert>> {
        self.first("SELECT since, body FROM faults WHERE id = ?1", params![id], fault)
    }

    pub fn faults_starting(&mut self, prefix: &str) -> Result<Vec<Alert>> {
        let statement = "SELECT since, body FROM faults WHERE id >= ?1 AND id < ?2 ORDER BY since, id";
        self.all(statement, params![prefix, &format!("{prefix}~")], fault)
    }

    pub fn alert_marks(&mut self) -> Result<BTreeMap<String, AlertMark>> {
        let marks =
            self.all("SELECT id, body FROM alert_marks", &[], |row| Ok((row.text()?, row.json()?)))?;
        Ok(marks.into_iter().collect())
    }
}

fn fault(row: &mut Row) -> Result<Alert> {
    let since = row.time()?;
    Ok(Alert { since, ..row.json()? })
}

impl Tx<'_> {
    /// Counts one more failure for `alert`, and stores its latest text. The alert is listed once there have been
    /// `needed` failures in a row.
    pub fn raise_fault(&mut self, alert: &Alert, needed: u64) -> Result<()> {
        self.execute(
            "INSERT INTO faults (id, since, failures, needed, body) VALUES (?1, ?2, 1, ?3, ?4)
             ON CONFLICT (id) DO UPDATE SET failures = faults.failures + 1, needed = ?3, body = ?4",
            params![&alert.id, alert.since, needed, &to_json(alert)?],
        )
    }

    pub fn clear_fault(&mut self, id: &str) -> Result<()> {
        self.execute("DELETE FROM faults WHERE id = ?1", params![id])
    }

    /// Saves the handling state of the alert `id`, or deletes it if `mark` is `None`.
    pub fn save_alert_mark(&mut self, id: &str, mark: Option<&AlertMark>) -> Result<()> {
        let Some(mark) = mark else {
            return self.execute("DELETE FROM alert_marks WHERE id = ?1", params![id]);
        };
        self.execute(
            "INSERT INTO alert_marks (id, body) VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET body = ?2",
            params![id, &to_json(mark)?],
        )
    }
}

struct RaiseFault(Alert, u64);

impl Command for RaiseFault {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        tx.raise_fault(&self.0, self.1)
    }
}

struct ClearFault(String);

impl Command for ClearFault {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        tx.clear_fault(&self.0)
    }
}

impl Store {
    /// Records a failure that shows `alert` to the merchant. An alert about a failing background poll is shown after
    /// two failures in a row, and any other at once.
    pub async fn raise_fault(&self, alert: Alert) -> Result<()> {
        let needed = if alert.kind == AlertKind::PollFailing { 2 } else { 1 };
        self.raise_fault_after(alert, needed).await
    }

    pub async fn raise_fault_after(&self, alert: Alert, failures: u64) -> Result<()> {
        self.run(RaiseFault(alert, failures)).await
    }

    /// Deletes the recorded failure `id`, so that its alert is no longer shown. Writes nothing if no such failure is
    /// stored.
    pub async fn clear_fault(&self, id: &str) -> Result<()> {
        let wanted = id.to_owned();
        match self.look_up(move |db| db.fault(&wanted)).await? {
            Some(_) => self.run(ClearFault(id.into())).await,
            None => Ok(()),
        }
    }
}
