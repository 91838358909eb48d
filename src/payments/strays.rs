//! Matching the payment processor's payments to orders, and following up "stray" payments, which have no order.

use jiff::{SignedDuration, Timestamp};

use super::Payments;
use crate::model::id::PaymentId;
use crate::model::{Adjustment, Alert, Filter, PAGE_LIFE, Status, StrayPayment};
use crate::rail::{PaymentLabel, RailCharge};
use crate::store::{self, Command, Db, Tx};

/// How long after its discovery a card authorization with no order counts as abandoned. By then its payment page has
/// expired, so no other copy of this seller can still capture it.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_secs(3 * PAGE_LIFE.as_secs());

/// The task that is matching the payment processor's payments to orders: the startup check, the daily reconciliation or
/// an operator's reconciliation. This decides how a payment with no order is handled.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Finder {
    /// The startup check for payments that are missing from the database, as after a restore. Finding one deducts its
    /// stock and stops sales.
    StartCheck,
    DailyRun,
    /// A reconciliation that the operator ran by hand. It also counts payments with no seller id in their metadata,
    /// from before release 0.3, as this seller's.
    Operator,
}

/// How a payment at the payment processor relates to this seller's orders.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Foreign,
    Sale,
    /// The payment is in progress, and the running server is about to record it.
    Unsettled,
    /// The payment has no matching order, and an alert about it is still open for the merchant.
    Stray,
    /// The payment has no order, and has been refunded, released or dismissed.
    Closed,
}

/// What the store knows about a payment that was found at the payment processor.
enum Record {
    Known(Standing),
    /// The database has a payment attempt or a hosted payment page for this payment, but no completed sale.
    NoSale,
    Forgotten,
}

fn record_of(db: &mut Db, charge: &RailCharge, label: &PaymentLabel) -> store::Result<Record> {
    let attempt = db.find_attempt(&label.attempt)?;
    let has_attempt = attempt.is_some();
    match attempt.map(|found| (found.status, Some(found.attempt.details.amount) == charge.amount)) {
        Some((Status::Paid(proof), true)) if proof.payment == charge.id => {
            return Ok(Record::Known(Standing::Sale));
        }
        Some((Status::Reserved(_), _)) => return Ok(Record::Known(Standing::Unsettled)),
        _ => {}
    }
    if let Some((_, is_open)) = db.stray(&charge.id)? {
        return Ok(Record::Known(if is_open { Standing::Stray } else { Standing::Closed }));
    }
    Ok(match db.hosted_payment(&label.attempt)? {
        // A seller stores its attempt before it captures, so the store must have lost this attempt.
        _ if !has_attempt && label.is_captured_by_seller => Record::Forgotten,
        Some(hosted_payment) if !hosted_payment.is_over() && hosted_payment.page.is_some() => {
            Record::Known(Standing::Unsettled)
        }
        None if !has_attempt => Record::Forgotten,
        _ => Record::NoSale,
    })
}

impl Payments {
    /// Matches a payment from the payment processor to its order. If the payment is this seller's and has no order, it
    /// is recorded as a stray, with an alert.
    pub(super) async fn place_charge(&self, charge: RailCharge, finder: Finder) -> anyhow::Result<Standing> {
        let seller = self.keyring.shared().seller_id();
        let Some(label) =
            charge.label.clone().filter(|label| label.seller.as_ref().is_none_or(|named| *named == seller))
        else {
            return Ok(Standing::Foreign);
        };
        let asked = charge.clone();
        let about = label.clone();
        let read = move |db: &mut Db| {
            let of_quote =
                Filter { quote_id: Some(about.quote.to_string()), limit: Some(1), ..Filter::default() };
            let is_ours =
                about.seller.is_some() || finder == Finder::Operator || !db.entries(&of_quote)?.is_empty();
            if is_ours { record_of(db, &asked, &about) } else { Ok(Record::Known(Standing::Foreign)) }
        };
        let is_forgotten = match self.store.read(read).await? {
            Record::Known(standing) => return Ok(standing),
            Record::NoSale => false,
            Record::Forgotten => finder == Finder::StartCheck,
        };
        let takes_stock = is_forgotten && charge.is_captured;
        let stray = StrayPayment {
            payment: charge.id,
            quote: label.quote,
            amount: charge.amount,
            is_captured: charge.is_captured,
            found_at: self.clock.now(),
            is_stock_unknown: takes_stock && label.units.is_none(),
        };
        let is_open = !self.is_refunded(&stray).await?;
        let units = label.units.filter(|_| takes_stock).unwrap_or_default();
        let lost_attempt_at = label.attempt.made_at().filter(|_| is_forgotten);
        self.store.run(AddStray { stray, units, is_open, lost_attempt_at }).await?;
        Ok(if is_open { Standing::Stray } else { Standing::Closed })
    }

    async fn is_refunded(&self, stray: &StrayPayment) -> anyhow::Result<bool> {
        let Some(amount) = stray.amount.filter(|_| stray.is_captured) else { return Ok(false) };
        let refunds = self.rail.refunds(&stray.payment).await.map_err(anyhow::Error::msg)?;
        Ok(Adjustment::returned(&refunds) >= amount.minor())
    }

    /// Runs the job that follows up payments with no order: it closes refunded ones and cancels abandoned
    /// authorizations.
    pub async fn follow_strays(&self, now: Timestamp) -> anyhow::Result<()> {
        for stray in self.store.read(|db| db.open_strays()).await? {
            let is_worth_asking = stray.is_captured || now.duration_since(stray.found_at) >= ABANDONED_AFTER;
            if is_worth_asking && self.store.may_retry(format!("stray/{}", stray.payment), now).await? {
                self.follow_stray(stray.payment).await?;
            }
        }
        Ok(())
    }

    /// Follows up a payment with no order: closes it if it was refunded, or cancels it if it is an abandoned
    /// authorization.
    pub(super) async fn follow_stray(&self, payment: PaymentId) -> anyhow::Result<()> {
        let Some((mut stray, true)) = self.store.read(move |db| db.stray(&payment)).await? else {
            return Ok(());
        };
        let was_captured = stray.is_captured;
        let mut is_closed = false;
        if !was_captured && self.clock.now().duration_since(stray.found_at) >= ABANDONED_AFTER {
            is_closed = self.rail.release(&stray.payment).await.map_err(anyhow::Error::msg)?;
            stray.is_captured = !is_closed;
        }
        is_closed |= self.is_refunded(&stray).await?;
        if is_closed || stray.is_captured != was_captured {
            self.store.run(UpdateStray(stray, !is_closed)).await?;
        }
        Ok(())
    }
}

/// A store command that records a payment that has no order. It also stops sales if the payment's attempt is missing
/// from the database.
struct AddStray {
    stray: StrayPayment,
    units: Vec<(String, i64)>,
    is_open: bool,
    /// When the payment was attempted. Set only if the record of that attempt is missing from the database.
    lost_attempt_at: Option<Timestamp>,
}

impl Command for AddStray {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Self { stray, units, is_open, lost_attempt_at } = self;
        tx.add_stray(stray, units)?;
        if !is_open {
            tx.save_stray(stray, false)?;
        }
        // An attempt from before the last recorded restore is expected to be missing, so only a later one stops sales.
        if *lost_attempt_at > tx.restored_at()? {
            let why = format!("Stripe has this shop's payment {}, and the database does not", stray.payment);
            tracing::error!(
                why,
                "the seller has stopped selling; put the newest database back, or run `counterfoil restore --mark`"
            );
            tx.raise_fault(&Alert::selling_stopped(tx.now, &why), 1)?;
        }
        Ok(())
    }
}

/// A store command that updates a payment with no order, unless it has been closed meanwhile. The `bool` is whether it
/// stays open.
struct UpdateStray(StrayPayment, bool);

impl Command for UpdateStray {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        match tx.stray(&self.0.payment)? {
            Some((_, true)) => tx.save_stray(&self.0, self.1),
            _ => Ok(()),
        }
    }
}
