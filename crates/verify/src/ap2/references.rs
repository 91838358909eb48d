//! The hashes by which receipts and the store identify a mandate chain.

use super::presentation::UnverifiedChain;
use super::segment::{self, Side};
use crate::id::MandateId;

use super::chain::References;

/// The identifying hashes of a mandate chain. They are computed from its text, so the chain need not be valid.
pub struct ChainHashes {
    /// The id of the chain's first mandate, which a purchase is counted against.
    pub root: MandateId,
    /// The id of the chain's last mandate, which approves the specific purchase.
    pub closing: MandateId,
    /// The hashes that an AP2 receipt can use to identify the chain's last mandate.
    pub references: References,
}

impl ChainHashes {
    /// Computes the identifying hashes of a mandate chain. Returns `None` if `chain` is only a user's credential with
    /// no mandate, because a credential's hash could be used to track the user across purchases.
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
