//! How receipts and the store refer to a chain.

use super::presentation::UnverifiedChain;
use super::segment::{self, Side};
use crate::id::MandateId;

use super::chain::References;

/// The hashes that can be taken of any chain's text, however unsound it is.
pub struct ChainHashes {
    /// What a purchase under it would spend.
    pub root: MandateId,
    /// The id of the chain's last segment.
    pub closing: MandateId,
    /// The hashes by which a receipt cites the chain.
    pub references: References,
}

impl ChainHashes {
    /// `None` for a credential with no hop, whose hash would link its holder's purchases.
    pub fn of(chain: &str) -> Option<Self> {
        let first = chain.split("~~").next().unwrap_or(chain);
        if segment::holds_a_mandate(first) != Some(false) {
            return Some(Self::new(identity(first), chain.rsplit("~~").next().unwrap_or(chain)));
        }
        let (_, last) =
            segment::without_key_binding(chain).0.rsplit_once("~~").filter(|(_, last)| !last.is_empty())?;
        let spent = UnverifiedChain::parse(Side::Checkout, chain).ok().map(|chain| chain.identity());
        Some(Self::new(spent.unwrap_or_else(|| identity(last)), last))
    }

    fn new(root: MandateId, last: &str) -> Self {
        Self { root, closing: identity(last), references: References::of(last) }
    }
}

fn identity(segment: &str) -> MandateId {
    segment::identity(segment.split('~').next().unwrap_or(segment))
}
