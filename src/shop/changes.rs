//! Works out what has changed in a checkout since a person saw it, other than by their own edits.

use std::collections::HashMap;

use super::saved_draft::{Change, SavedDraft, SavedLine, given_details};
use crate::model::Session;

fn by_id(draft: &SavedDraft) -> HashMap<&str, &SavedLine> {
    draft.lines.iter().map(|line| (line.id.as_str(), line)).collect()
}

fn if_different<T: PartialEq>(old: T, new: T, change: impl FnOnce([T; 2]) -> Change) -> Option<Change> {
    (old != new).then(|| change([old, new]))
}

/// Returns what the agent has changed: where the page `now` differs from the person's own last word, `edited`.
pub(super) fn by_the_agent(session: &Session, edited: &SavedDraft, now: &SavedDraft) -> Vec<Change> {
    let (before, after) = (by_id(edited), by_id(now));
    let gone =
        edited.lines.iter().filter(|line| line.quantity.chosen > 0 && !after.contains_key(line.id.as_str()));
    let mut changes: Vec<_> =
        gone.map(|line| Change::Removed(line.title.clone(), line.quantity.chosen)).collect();
    for new in &now.lines {
        let title = || new.title.clone();
        let Some(old) = before.get(new.id.as_str()) else {
            changes.push(Change::Added(title(), new.quantity.chosen));
            continue;
        };
        changes
            .extend((old.item.chosen != new.item.chosen).then(|| Change::Item([old.title.clone(), title()])));
        changes.extend(if_different(old.quantity.chosen, new.quantity.chosen, |units| {
            Change::Quantity(title(), units)
        }));
    }
    let code = |draft: &SavedDraft| {
        draft.codes.chosen.iter().map(|code| code.0.clone()).reduce(|all, code| format!("{all}, {code}"))
    };
    changes.extend(if_different(code(edited), code(now), Change::Code));
    if edited.keeps_own_details(session) {
        changes.push(Change::DetailsKept);
    } else if edited.given_details != Some(given_details(session)) {
        changes.push(Change::Details([edited.shown_details.clone(), now.shown_details.clone()]));
    }
    changes
}

/// Returns how the prices of the page `shown` differ from those of the same page `today`. `now` also has the person's
/// latest edits. If `is_explained`, a discount or tax that merely follows from other changes is not named apart.
pub(super) fn in_prices(
    shown: &SavedDraft,
    today: &SavedDraft,
    now: &SavedDraft,
    is_explained: bool,
) -> Vec<Change> {
    let mut changes = Vec::new();
    let before = by_id(shown);
    for new in &today.lines {
        let Some(old) = before.get(new.id.as_str()).filter(|old| old.item.chosen == new.item.chosen) else {
            continue;
        };
        let Some((old_price, new_price)) = old.price.zip(new.price) else { continue };
        changes.extend(if_different(old_price, new_price, |prices| Change::Price(new.title.clone(), prices)));
        changes.extend((new.is_delayed && !old.is_delayed).then(|| Change::Delayed(new.title.clone())));
    }
    let option = |draft: &SavedDraft, id: &Option<String>| {
        let found = draft.bill.options.iter().find(|option| Some(&option.id) == id.as_ref());
        found.map(|option| (option.title.clone(), option.price))
    };
    let (old, new) = (&shown.bill, &today.bill);
    // An option that the person has just picked is compared with the price that stood beside it.
    let [old_id, new_id] = match now.bill.delivery == new.delivery {
        true => [&old.delivery, &new.delivery],
        false => [&now.bill.delivery; 2],
    };
    if let was @ Some(_) = option(shown, old_id) {
        changes.extend(if_different(was, option(today, new_id), Change::Shipping));
    }
    let is_comparable = old.delivery.is_some() == new.delivery.is_some();
    let is_explained = is_explained
        || !changes.is_empty()
        || shown.lines.iter().zip(&today.lines).any(|(old, new)| old.price != new.price);
    if !is_explained || (old.discount == 0) != (new.discount == 0) {
        changes.extend(if_different(old.discount, new.discount, Change::Discount));
    }
    if let Some((old, new)) =
        old.tax.zip(new.tax).filter(|_| is_comparable && !is_explained && changes.is_empty())
    {
        changes.extend(if_different(old, new, Change::Tax));
    }
    if is_comparable && new.total == now.bill.total && (is_explained || !changes.is_empty()) {
        changes.extend(if_different(old.total, new.total, Change::Total));
    }
    changes
}

/// Returns the change if the person's own edit, such as another country, has cost them the shipping option that they chose.
pub(super) fn lost_option(edited: &SavedDraft, today: &SavedDraft, now: &SavedDraft) -> Option<Change> {
    let chosen = &edited.option.chosen.as_ref()?.0;
    let cheapest = edited
        .bill
        .options
        .iter()
        .filter(|option| option.location_id().is_none())
        .min_by_key(|option| option.price)?;
    let old = today.bill.options.iter().find(|option| option.id == *chosen && option.id != cheapest.id)?;
    let new = now.bill.options.iter().find(|option| Some(&option.id) == now.bill.delivery.as_ref())?;
    let is_lost = now.bill.options.iter().all(|option| option.id != *chosen);
    is_lost.then(|| Change::Shipping([old, new].map(|option| Some((option.title.clone(), option.price)))))
}
