//! Stores stray payments: this seller's payments at the payment processor that have no order in the store.

use super::sql::{Row, params, to_json};
use super::{Db, Result, Tx};
use crate::model::StrayPayment;
use crate::model::id::PaymentId;

impl Db {
    pub fn open_strays(&mut self) -> Result<Vec<StrayPayment>> {
        self.all("SELECT body FROM stray_payments WHERE is_open = 1 ORDER BY id", &[], Row::json)
    }

    /// Returns the record of a payment that the processor has but that matches no order, with a flag that is true until
    /// the merchant resolves it.
    pub fn stray(&mut self, payment: &PaymentId) -> Result<Option<(StrayPayment, bool)>> {
        let statement = "SELECT body, is_open FROM stray_payments WHERE id = ?1";
        self.first(statement, params![payment.as_str()], |row| Ok((row.json()?, row.number()? == 1)))
    }
}

impl Tx<'_> {
    /// Records a payment that matches no order, and deducts what it bought from stock; `units` is `(item id, quantity)`
    /// pairs. Does nothing if the payment is already recorded.
    pub fn add_stray(&mut self, stray: &StrayPayment, units: &[(String, i64)]) -> Result<()> {
        if self.stray(&stray.payment)?.is_some() {
            return Ok(());
        }
        units.iter().try_for_each(|(item, units)| self.take_stock(&stray.quote, item, *units))?;
        self.save_stray(stray, true)
    }

    pub fn save_stray(&mut self, stray: &StrayPayment, is_open: bool) -> Result<()> {
        if !is_open {
            // The merchant has resolved the payment, so their next stock count reflects it.
            self.merchant_heard(&stray.quote, self.now)?;
        }
        self.execute(
            "INSERT INTO stray_payments (id, is_open, body) VALUES (?1, ?2, ?3)
             ON CONFLICT (id) DO UPDATE SET is_open = ?2, body = ?3",
            params![stray.payment.as_str(), u64::from(is_open), &to_json(stray)?],
        )
    }
}
