//! Checking that a stored payment belongs to the processor account that is configured. Another account would not find
//! the payment, which proves nothing about its outcome.

use crate::model::RailMode;
use crate::model::id::AccountId;
use crate::rail::Rail;

/// Fails unless the configured payment processor has the `mode` and `account` that a payment was made with.
pub(super) async fn check_same_account(
    rail: &dyn Rail,
    mode: RailMode,
    account: Option<&AccountId>,
) -> Result<(), String> {
    if mode != rail.mode() {
        return Err(format!("it was made on the rail \"{mode}\", which is not the one now configured"));
    }
    match account.zip(rail.account().await?) {
        Some((then, now)) if *then != now => Err(format!(
            "it was made in the Stripe account {then}, and the key is now for {now}; put that account's key back to settle it"
        )),
        _ => Ok(()),
    }
}
