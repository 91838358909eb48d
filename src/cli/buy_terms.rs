//! What `buy` is asked to do, whether by its flags or by a task of `test-agent`.

use serde_json::Value;

use crate::testkit::{Outcome, Task, Wanted};

/// How many offers a task's buyer tries, if they expire or change before they are paid.
const OFFERS_IN_A_TASK: usize = 3;

/// The terms of a purchase that apply to shops as well as to flights.
pub(super) struct Terms<'a> {
    pub max_amount: Option<u64>,
    pub instrument: Option<&'a str>,
    pub wants_ap2: bool,
    pub task: Option<&'a Task>,
}

impl<'a> Terms<'a> {
    /// Returns what an offer is checked against. `--max-amount` is left to the seller, so that its refusal can be seen.
    pub fn wanted(&self, item: &'a str, quantity: u32) -> Wanted<'a> {
        Wanted {
            item,
            quantity,
            limit: self.task.map(|task| task.limit),
            merchant_id: self.task.map(|task| &*task.merchant_id),
        }
    }

    /// How many offers may be tried. Only a task has a limit to check a new price against.
    pub fn offers(&self) -> usize {
        if self.task.is_some() { OFFERS_IN_A_TASK } else { 1 }
    }
}

/// Whether a refusal says that the offer has expired or changed, and that nothing was spent.
pub(super) fn needs_a_new_offer(refusal: &Value) -> bool {
    let codes = ["quote_unavailable", "checkout_closed", "mandate_quote_mismatch", "price_changed"];
    codes.iter().any(|code| refusal["error"]["code"] == *code)
}

/// What to tell the person about a flight seller's refusal.
pub(super) fn outcome_of(refusal: &Value) -> Outcome {
    let error = &refusal["error"];
    let is_for_the_person =
        error["code"] == "confirmation_required" || error["decline_code"] == "authentication_required";
    if is_for_the_person || error["code"] == "payment_ambiguous" {
        Outcome::NeedsPerson { continue_url: None }
    } else {
        Outcome::NotBought
    }
}
