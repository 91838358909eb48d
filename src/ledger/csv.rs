//! The ledger as a CSV file, for bookkeeping.

use counterfoil_verify::ledger::Entry;

use super::LedgerReader;
use crate::model::{Brief, Filter};
use crate::store::{self, Db};
use crate::util::spreadsheet::{self, inert, major};

const PAGE: u64 = 250;

pub(crate) const CSV_HEADER: &str = "seq,at,type,currency,amount,net,step,reason,quote_id,order_id,payment_intent,rail,door,\
    mandate_issuer,claimed_exercise,request_id,correlation_id,hash,buyer,agent_key,cause,constraint,limit,over_by\n";

/// Returns the CSV line of a ledger entry, given as it is counted and as it is stored. The `net` cell is what the entry
/// adds to the revenue, so that the column sums to the revenue.
pub(crate) fn csv_line(brief: &Brief, stored: &str, has_live_sales: bool) -> serde_json::Result<String> {
    let entry: Entry = serde_json::from_str(stored)?;
    let text = |name| inert(entry.fact(name).unwrap_or_default());
    let currency = entry.amount().map(|amount| amount.currency());
    let amount = |name| Some(major(entry.facts.get(name)?.as_u64()?, currency?));
    let net = brief.revenue(has_live_sales);
    let numbers = [
        currency.map(|currency| currency.to_string()),
        amount("amount"),
        net.map(|(sign, amount)| major(sign * amount.minor().cast_signed(), amount.currency())),
        entry.step().map(|step| step.to_string()),
    ];
    let mut row = vec![entry.seq.to_string(), inert(&entry.at), inert(&entry.kind)];
    row.extend(numbers.map(Option::unwrap_or_default));
    row.extend(["reason", "quote_id", "order_id", "payment_intent", "rail", "door"].map(text));
    row.extend(["mandate_issuer", "claimed_exercise", "request_id"].map(text));
    row.extend([inert(&entry.correlation_id), entry.hash.to_string()]);
    row.extend(
        [brief.buyer().map(inert), brief.agent_key().as_deref().map(inert)].map(Option::unwrap_or_default),
    );
    row.extend(["cause", "constraint"].map(text));
    row.extend(["limit", "over_by"].map(|name| amount(name).unwrap_or_default()));
    Ok(spreadsheet::csv([row]))
}

impl LedgerReader {
    /// Returns the CSV lines of the next page of entries, and the filter for the rest if there may be more.
    pub async fn csv_page(&self, filter: Filter) -> store::Result<(String, Option<Filter>)> {
        let read = move |db: &mut Db| {
            let wanted = filter.limit.unwrap_or(u64::MAX);
            let entries = db.briefs(&Filter { limit: Some(wanted.min(PAGE)), ..filter.clone() })?;
            let has_live_sales = db.has_live_sales()?;
            let lines = entries.iter().map(|(brief, stored)| csv_line(brief, stored, has_live_sales));
            let text = lines.collect::<Result<_, _>>().map_err(store::failed)?;
            // The export ends at the entries that exist now, however fast new ones come.
            let before = Some(filter.before.unwrap_or(u64::MAX).min(db.last_seq()? + 1));
            let last = entries.last().filter(|_| entries.len() as u64 == PAGE);
            Ok((
                text,
                last.map(|(last, _)| Filter {
                    after: last.seq,
                    before,
                    limit: Some(wanted - PAGE),
                    ..filter
                }),
            ))
        };
        self.store.read(read).await
    }
}
