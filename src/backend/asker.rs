//! Who is asking for a cart to be priced. Pricing can be expensive, so a back end may rate-limit untrusted callers.

use counterfoil_verify::jose::Digest;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Asker {
    Known,
    Stranger,
    /// The caller is a person on the web page for paying `checkout`. `is_listed` is whether that checkout was created
    /// by an agent platform that the merchant lists as trusted.
    Payer {
        checkout: Digest,
        is_listed: bool,
    },
}
