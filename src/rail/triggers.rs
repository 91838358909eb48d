//! The instrument ids that make the simulated payment processor act out a failure. `docs/reference/test-payments.md` lists them.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trigger {
    /// The payment is declined, with this code.
    Decline(&'static str),
    /// The charge times out. A later try learns that it was paid, or was declined with this code.
    Timeout(Option<&'static str>),
    Slow,
    Chargeback {
        is_lost: bool,
    },
    RefundFails,
    /// The instrument is refused before any charge.
    Unaccepted,
}

const PREFIX: &str = "sim_";

const TRIGGERS: [(&str, Trigger); 15] = [
    ("sim_decline", Trigger::Decline("generic_decline")),
    ("sim_insufficient_funds", Trigger::Decline("insufficient_funds")),
    ("sim_expired_card", Trigger::Decline("expired_card")),
    ("sim_incorrect_cvc", Trigger::Decline("incorrect_cvc")),
    ("sim_do_not_honor", Trigger::Decline("do_not_honor")),
    ("sim_card_velocity_exceeded", Trigger::Decline("card_velocity_exceeded")),
    ("sim_processing_error", Trigger::Decline("processing_error")),
    ("sim_authenticate", Trigger::Decline("authentication_required")),
    ("sim_timeout", Trigger::Timeout(None)),
    ("sim_timeout_decline", Trigger::Timeout(Some("generic_decline"))),
    ("sim_slow", Trigger::Slow),
    ("sim_chargeback", Trigger::Chargeback { is_lost: false }),
    ("sim_chargeback_lost", Trigger::Chargeback { is_lost: true }),
    ("sim_refund_fails", Trigger::RefundFails),
    ("sim_unaccepted", Trigger::Unaccepted),
];

impl Trigger {
    pub fn named(id: &str) -> Option<Self> {
        TRIGGERS.iter().find(|(name, _)| *name == id).map(|(_, trigger)| *trigger)
    }

    /// Fails for an id that looks like a trigger and is none, since a test of a failure would otherwise buy.
    pub fn check_is_not_mistyped(id: &str) -> Result<(), String> {
        let start = id.trim_start().get(..PREFIX.len()).unwrap_or_default().replace('-', "_");
        if start.eq_ignore_ascii_case(PREFIX) && Self::named(id).is_none() {
            return Err(format!(
                "That is no test trigger. They are {}.",
                TRIGGERS.map(|(name, _)| name).join(", ")
            ));
        }
        Ok(())
    }
}
