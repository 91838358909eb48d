//! Alerts about problems that need a person: listing them, emailing new ones to the merchant, and dismissing them.

use std::collections::BTreeMap;
use std::sync::Arc;

use counterfoil_verify::text::quoted;
use jiff::{SignedDuration, Timestamp};

use crate::model::{Alert, AlertKind, Call, Code, Email, Event, Refusal};
use crate::store::{self, AlertMark, Command, Db, Store, Tx};
use crate::util::clock::{self, Clock};

/// How long an alert must stay open before it is emailed. The delay skips alerts that last only a moment, such as the
/// one between canceling an order and refunding it.
const SETTLING_TIME: SignedDuration = SignedDuration::from_secs(3);
/// The minimum time between two emails about the same alert, if it ends and comes back.
const QUIET_TIME: SignedDuration = SignedDuration::from_hours(1);
/// The most alert emails sent in an hour. Further alerts wait for the next hour, and then share one email.
const EMAILS_AN_HOUR: u64 = 12;
const ALERTS_AN_EMAIL: usize = 50;

pub(crate) struct Alerts {
    pub store: Arc<Store>,
    pub clock: Clock,
    /// Whether alerts are emailed to the merchant, which is so when `mail.notify` is set.
    pub mails_owner: bool,
}

impl Alerts {
    pub async fn list(&self) -> store::Result<Vec<Alert>> {
        let now = self.clock.now();
        self.store.read(move |db| db.alerts(now)).await
    }

    /// Queues an email to the merchant about new alerts. A background job calls this, and a run that finds no change
    /// writes nothing.
    pub async fn mail_news(&self, now: Timestamp) -> store::Result<()> {
        let mails_owner = self.mails_owner;
        let news = self.store.read(move |db| News::read(db, now, mails_owner)).await?;
        if news.marks.is_empty() { Ok(()) } else { self.store.run(MailNews { mails_owner }).await }
    }

    /// Dismisses an alert that the merchant has resolved in a way that Counterfoil cannot see. The ledger records who
    /// dismissed it.
    pub async fn dismiss(&self, id: &str, call: Call) -> Result<Alert, Refusal> {
        let dismissed = self.store.run(Dismiss { id: id.trim().into(), call }).await?;
        dismissed.ok_or_else(|| {
            Code::NotFound
                .because(format!("no alert that can be dismissed has the id {}", quoted(id.trim())))
                .remedied("Take the id from the list of alerts.")
        })
    }
}

/// The alerts that are due to be emailed, and the updates to the stored records of when each alert was seen and
/// emailed.
#[derive(Default)]
struct News {
    to_mail: Vec<Alert>,
    /// The records of when each alert was seen and emailed that must be saved, by alert id. `None` deletes the record.
    marks: BTreeMap<String, Option<AlertMark>>,
}

fn hourly_counter(now: Timestamp) -> String {
    format!("alert emails {}", now.as_second() / 3600)
}

impl News {
    fn read(db: &mut Db, now: Timestamp, mails_owner: bool) -> store::Result<Self> {
        let mut news = Self::default();
        let mut marks = db.alert_marks()?;
        let may_mail = mails_owner && db.counter(&hourly_counter(now))? < EMAILS_AN_HOUR;
        for alert in db.alerts_with_dismissed(now)? {
            let stored = marks.remove(&alert.id).unwrap_or_default();
            let mut mark = AlertMark { seen_at: stored.seen_at.or(Some(now)), ..stored.clone() };
            let id = alert.id.clone();
            if may_mail && is_due(&alert, &mark, now) {
                mark.mailed_at = Some(now);
                news.to_mail.push(alert);
            }
            news.marks.extend((mark != stored).then_some((id, Some(mark))));
        }
        // The alerts of the remaining marks have ended. A mark is kept only to time the next email.
        for (id, mark) in marks {
            let mailed_at = mark.mailed_at.filter(|at| now < clock::after(*at, QUIET_TIME));
            let kept = mailed_at.map(|at| AlertMark { mailed_at: Some(at), ..AlertMark::default() });
            news.marks.extend((kept.as_ref() != Some(&mark)).then_some((id, kept)));
        }
        Ok(news)
    }
}

fn is_due(alert: &Alert, mark: &AlertMark, now: Timestamp) -> bool {
    let is_mailed = mark.mailed_at >= mark.seen_at;
    let earliest = [
        Some(clock::after(alert.since, alert.kind.mail_delay())),
        mark.seen_at.map(|at| clock::after(at, SETTLING_TIME)),
        mark.mailed_at.map(|at| clock::after(at, QUIET_TIME)),
    ];
    !is_mailed && !mark.is_dismissed && earliest.into_iter().flatten().all(|at| at <= now)
}

/// Store command that queues one email for the alerts that are due. It rereads the alerts inside the transaction, so
/// that two instances do not both email the same alert.
struct MailNews {
    mails_owner: bool,
}

impl Command for MailNews {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let now = tx.now;
        let News { mut to_mail, marks } = News::read(tx, now, self.mails_owner)?;
        marks.iter().try_for_each(|(id, mark)| tx.save_alert_mark(id, mark.as_ref()))?;
        if to_mail.is_empty() {
            return Ok(());
        }
        let more = to_mail.len().saturating_sub(ALERTS_AN_EMAIL);
        to_mail.truncate(ALERTS_AN_EMAIL);
        tx.count(&hourly_counter(now), 1)?;
        tx.queue_email(&crate::model::Receiver::Staff, None, &Email::Alerts(to_mail, more))
    }
}

struct Dismiss {
    id: String,
    call: Call,
}

impl Command for Dismiss {
    type Output = Option<Alert>;

    fn run(&self, tx: &mut Tx) -> store::Result<Option<Alert>> {
        let now = tx.now;
        let found = tx.alerts(now)?.into_iter().find(|alert| alert.id == self.id && alert.can_be_dismissed());
        let Some(alert) = found else { return Ok(None) };
        let stray = alert.payment_intent.as_ref().filter(|_| alert.kind == AlertKind::PaymentWithoutOrder);
        if let Some((stray, _)) = stray.map(|payment| tx.stray(payment)).transpose()?.flatten() {
            tx.save_stray(&stray, false)?;
        } else if alert.kind.recurs() {
            tx.clear_fault(&alert.id)?;
        } else {
            tx.save_alert_mark(
                &alert.id,
                Some(&AlertMark { seen_at: Some(now), mailed_at: None, is_dismissed: true }),
            )?;
        }
        tx.append(&self.call, &Event::AlertDismissed(&alert))?;
        Ok(Some(alert))
    }
}
