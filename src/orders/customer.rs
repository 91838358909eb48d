//! Exporting and erasing all the data that is stored about one customer, identified by email address.

use serde::Serialize;
use serde_json::value::RawValue;

use super::erasure::Erasure;
use crate::model::id::QuoteId;
use crate::model::{Call, Cart, Code, Event, Order, Refusal};
use crate::store::{self, Append, Command, Db, Tx};

pub(crate) struct CustomerData {
    /// The customer's orders, each paired with the JSON evidence of how the purchase was authorized. The evidence is
    /// `None` if it was erased.
    pub orders: Vec<(Order, Option<Box<RawValue>>)>,
    /// The customer's carts that were never bought, from unfinished checkouts and from edits made on a checkout's web
    /// page.
    pub unsold: Vec<Cart>,
}

#[derive(Default, Serialize)]
pub(crate) struct CustomerErased {
    pub erased: Vec<QuoteId>,
    pub kept: Vec<Kept>,
}

/// A purchase that was not erased because its data is still needed.
#[derive(Serialize)]
pub(crate) struct Kept {
    pub quote_id: QuoteId,
    pub reason: String,
}

fn checked(email: &str) -> Result<String, Refusal> {
    let is_usable = email.contains('@') && email.len() <= 256;
    is_usable.then(|| email.trim().into()).ok_or_else(|| {
        Code::RequestInvalid
            .because("That is not an email address.")
            .remedied("Give the customer's whole address.")
    })
}

impl Erasure {
    pub async fn export_customer(&self, email: &str, call: Call) -> Result<CustomerData, Refusal> {
        let email = checked(email)?;
        let read = move |db: &mut Db| {
            let mut data = CustomerData {
                orders: Vec::new(),
                unsold: db.drafts_by(&email)?.into_iter().map(|each| each.draft).collect(),
            };
            for quote in db.purchases_by(&email)? {
                let Some(sale) = db.sale(quote.as_str())? else {
                    data.unsold.extend(db.session(&quote)?.map(|session| session.cart));
                    continue;
                };
                let evidence = db
                    .evidence(&sale.attempt)?
                    .map(RawValue::from_string)
                    .transpose()
                    .map_err(store::failed)?;
                data.orders.push((db.order(sale)?, evidence));
            }
            Ok(data)
        };
        let data = self.store.read(read).await?;
        self.store.run(Append(call, Event::CustomerExported { orders: data.orders.len() as u64 })).await?;
        Ok(data)
    }

    /// Erases the personal data stored for an email address, and reports which purchases were erased and which were
    /// kept. Data that is still needed is kept unless `force` is set.
    pub async fn erase_customer(
        &self,
        email: &str,
        force: bool,
        call: Call,
    ) -> Result<CustomerErased, Refusal> {
        let email = checked(email)?;
        let mut outcome = CustomerErased::default();
        let wanted = email.clone();
        for quote_id in self.store.read(move |db| db.purchases_by(&wanted)).await? {
            match self.erase_one(quote_id.clone(), force, call.clone()).await? {
                Ok(_) => outcome.erased.push(quote_id),
                Err(why) => outcome.kept.push(Kept { quote_id, reason: why.to_string() }),
            }
        }
        self.store.run(ForgetTraces(email)).await?;
        self.store.scrub().await?;
        Ok(outcome)
    }
}

/// Store command that erases what is left of the customer with this email address: carts edited on a checkout's web
/// page, and replies stored for idempotent retries. These can remain on checkouts that belong to someone else or have
/// been purged.
struct ForgetTraces(String);

impl Command for ForgetTraces {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        for draft in tx.drafts_by(&self.0)? {
            // Keep a draft whose payment is in progress, because it is about to become the order.
            if tx.resumes_if_reserved(&draft.id)?.is_none() {
                tx.forget_drafts(&draft.quote_id)?;
            }
        }
        tx.drop_replies_to(&self.0)
    }
}
