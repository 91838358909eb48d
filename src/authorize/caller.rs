//! Who is calling: the holder of a request envelope or of an operator token.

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
    /// The domain, if the caller is a guest.
    pub fn guest(&self) -> Option<&str> {
        match self {
            Self::Buyer(Buyer { domain, guest_keys: Some(_), .. }) => Some(domain),
            _ => None,
        }
    }

    /// The name that ties a quote to whoever searched for it.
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

    /// How the ledger names the caller.
    pub(super) fn actor(&self, authorizer: &Authorizer) -> Option<Actor> {
        let (domain, key) = match self {
            Self::Anonymous => return None,
            Self::Buyer(buyer) => (&buyer.domain, &buyer.key),
            Self::Operator(token) => (&authorizer.seller.trust_domain, &token.key),
        };
        Some(Actor { domain: Some(domain.clone()), kid: Some(key.thumbprint()) })
    }
}
