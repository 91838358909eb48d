//! Idempotency for order actions: an order stores the id of each action, so that a repeat does nothing.

use counterfoil_verify::jose::Digest;
use serde::Serialize;

use crate::model::{Code, PlacedOrder, Refusal};

const MAX_ACTIONS: usize = 500;

/// The idempotency key of an action on an order, such as shipping or canceling it: a hash of the caller's id for the
/// action, and a hash of the action's content.
#[derive(Clone, Copy)]
pub(super) struct ActionKey {
    pub id: Digest,
    asks_for: Digest,
}

impl ActionKey {
    pub fn new(id: &str, action: &impl Serialize) -> Self {
        Self { id: Digest::of(id), asks_for: Digest::of_json(action) }
    }

    /// Records this action's key on the order, and returns whether the action is new. Refuses an id that was already
    /// used for a different action.
    pub fn add_to(self, placed: &mut PlacedOrder) -> Result<bool, Refusal> {
        match placed.actions.iter().find(|(id, _)| *id == self.id) {
            Some((_, asked_for)) if *asked_for == self.asks_for => Ok(false),
            Some(_) => Err(Refusal::key_conflict()),
            None if placed.actions.len() >= MAX_ACTIONS => Err(Code::ActionRefused
                .because(format!("Nothing was changed: an order may have {MAX_ACTIONS} actions."))),
            None => {
                placed.actions.push((self.id, self.asks_for));
                Ok(true)
            }
        }
    }
}
