//! What the merchant wants to know before it sells under an Intent Mandate.

use counterfoil_verify::intent::Question;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Intents {
    /// Whether an Intent Mandate that names no SKU is answered with a choice of SKUs.
    pub offer_choices: bool,
    pub questions: Vec<Question>,
}
