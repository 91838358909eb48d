//! What a seller knows about a purchase that its checkout does not state.
//!
//! The members of each type are in alphabetical order, because a purchase's evidence is canonical JSON.

use serde::{Deserialize, Serialize};

use super::reading::same;

/// Facts about the merchant and its goods that an intent can limit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MerchantFacts {
    /// The merchant's category, such as `travel`.
    pub category: Option<String>,
    /// The catalog's facts about each item that is bought.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<ItemFacts>,
    /// Whether the merchant needs an Intent Mandate to list `skus`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_sku: bool,
    /// The questions that the merchant needs an Intent Mandate to answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// Whether the merchant refunds what it sells.
    pub refundable: bool,
}

/// What a catalog says about one item. `None` means that it does not say.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ItemFacts {
    /// The item's brand.
    pub brand: Option<String>,
    /// The item's average rating, as a decimal such as `4.5`.
    pub rating: Option<String>,
    /// The item's shipping class, such as `standard` or `bulky`.
    pub shipping_class: Option<String>,
}

/// A merchant's question for the person. An Intent Mandate answers it under its id, in `answers`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// The key of the answer.
    pub id: String,
    /// The answers that the merchant takes. If there are none, it takes any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// The question, in words for the person.
    pub text: String,
}

impl Question {
    pub(super) fn takes(&self, answer: &str) -> bool {
        !answer.trim().is_empty()
            && (self.options.is_empty() || self.options.iter().any(|option| same(option, answer)))
    }
}
