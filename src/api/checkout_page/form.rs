//! Reads what a person typed in the checkout form.

use std::collections::HashMap;

use strum::IntoEnumIterator as _;

use crate::locale::Words;
use crate::model::{Delivery, Detail, MAX_CODES, MAX_QUANTITY, Text};
use crate::shop::SavedDraft;

/// An error message, shown beside the form control that it concerns.
pub(super) struct Problem {
    pub control: String,
    pub text: String,
}

/// Returns the page `shown` with the form's values, and the values that could not be taken. A control that the form
/// leaves out keeps its value.
pub(super) fn read(
    fields: &HashMap<String, String>,
    shown: &SavedDraft,
    combines_codes: bool,
    t: &Words,
) -> (SavedDraft, Vec<Problem>) {
    let mut edited = shown.clone();
    let mut problems = Vec::new();
    let mut take = |control: &str| match Text::try_from(fields.get(control)?.trim().to_owned()) {
        Ok(text) => Some(Some(text).filter(|text| !text.0.is_empty())),
        Err(_) => {
            problems.push(Problem { control: control.into(), text: t.say("problem-too-long").into() });
            None
        }
    };
    if fields.contains_key("replace") {
        edited.replace_details();
    }
    for detail in Detail::iter() {
        take(detail.name()).into_iter().for_each(|value| edited.set_detail(detail, value));
    }
    edited.option.chosen = take("option").unwrap_or(edited.option.chosen);
    let is_a_pickup = |Text(id): &Text| id.starts_with(Delivery::PICKUP);
    if let Some(pickup) = take("pickup") {
        edited.option.chosen = pickup.or(edited.option.chosen.filter(|option| !is_a_pickup(option)));
    }
    match take("code") {
        Some(Some(Text(typed))) if combines_codes => {
            let codes = typed.split(',').map(str::trim).filter(|code| !code.is_empty());
            edited.codes.chosen = codes.take(MAX_CODES).map(|code| Text(code.into())).collect();
        }
        Some(Some(code)) if shown.codes.chosen.contains(&code) => {}
        Some(code) => edited.codes.chosen = code.into_iter().collect(),
        None => {}
    }
    if fields.contains_key("asks_consent") {
        edited.consents_to_download = fields.contains_key("consent");
    }
    let mut bad_quantities = Vec::new();
    for (index, line) in edited.lines.iter_mut().enumerate() {
        line.item.chosen = take(&format!("item_{index}")).flatten().unwrap_or(line.item.chosen.clone());
        let control = format!("quantity_{index}");
        match fields.get(&control).map(|typed| typed.trim().parse()) {
            Some(Ok(quantity @ 0..=MAX_QUANTITY)) => line.quantity.chosen = quantity,
            Some(_) => bad_quantities
                .push(Problem { control, text: t.say("problem-quantity").counting(MAX_QUANTITY).into() }),
            None => {}
        }
    }
    problems.extend(bad_quantities);
    (edited, problems)
}
