//! The identity of a caller: anonymous, a buyer that signed a request envelope, or the holder of an operator token.

use counterfoil_verify::jose::{Digest, PublicKey};

use super::Authorizer;
use super::envelope::Buyer;
use super::mandate::OperatorToken;
use crate::model::Actor;

pub(crate) enum Caller {
    Anonymous,
    Buyer(Buyer),
    Operator(Box<OperatorToken>),
}

impl Caller {
    /// Returns the caller's domain if it is a guest, which is a buyer that the merchant has not listed.
    pub fn guest(&self) -> Option<&str> {
        match self {
            Self::Buyer(Buyer { domain, guest_keys: Some(_), .. }) => Some(domain),
            _ => None,
        }
    }

    /// Returns the id that marks this caller as the owner of the flight quotes from its searches, such as
    /// `buyer:<domain>`. `None` for an anonymous caller.
    pub fn owner(&self) -> Option<String> {
        match self {
            Self::Anonymous => None,
            Self::Buyer(buyer) => Some(format!("buyer:{}", buyer.domain)),
            Self::Operator(token) => Some(format!("token:{}", Digest::of(token.claims.subject()))),
        }
    }

    pub(super) fn envelope_key(&self) -> Option<&PublicKey> {
        if let Self::Buyer(buyer) = self { Some(&buyer.key) } else { None }
    }

    /// Returns the caller's domain and key id, as the ledger records them. `None` for an anonymous caller.
    pub(super) fn actor(&self, authorizer: &Authorizer) -> Option<Actor> {
        let (domain, key) = match self {
            Self::Anonymous => return None,
            Self::Buyer(buyer) => (&buyer.domain, &buyer.key),
            Self::Operator(token) => (&authorizer.seller.trust_domain, &token.key),
        };
        Some(Actor { domain: Some(domain.clone()), kid: Some(key.thumbprint()) })
    }
}
