//! Whom a mandate must be addressed to.

use crate::jose::Digest;

/// The seller that receives a mandate, and the agent that presents it.
#[derive(Clone, Copy, Debug)]
pub struct Recipient<'a> {
    pub(crate) address: Address<'a>,
    /// The `aud` and nonce of an AP2 payment chain. Equal to `address` unless a credential provider receives it.
    pub(crate) payment_address: Address<'a>,
    pub(crate) payee_id: Option<&'a str>,
    pub(crate) agent_key: Option<Digest>,
}

/// The `aud` and `nonce` that a mandate must carry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address<'a> {
    audiences: [&'a str; 2],
    pub nonce: Nonce<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Nonce<'a> {
    Given(&'a str),
    CheckoutId,
    /// Another party chose the nonce, so the seller cannot check it.
    Unknown,
}

impl<'a> Address<'a> {
    /// The accepted values of `aud`, without repeats.
    pub fn audiences(&self) -> &[&'a str] {
        let [first, second] = &self.audiences;
        if first == second { std::slice::from_ref(first) } else { &self.audiences }
    }
}

impl<'a> Recipient<'a> {
    /// Requires this `aud` and `nonce` in the last hop of each AP2 chain. A direct mandate uses neither.
    pub fn new(audience: &'a str, nonce: &'a str) -> Self {
        Self::at(Address { audiences: [audience; 2], nonce: Nonce::Given(nonce) })
    }

    /// The recipient for a Counterfoil seller: the `aud` may be its public URL or its merchant id, and the nonce is the
    /// checkout's id.
    pub fn seller(public_url: &'a str, merchant_id: &'a str) -> Self {
        Self::at(Address { audiences: [public_url, merchant_id], nonce: Nonce::CheckoutId })
    }

    fn at(address: Address<'a>) -> Self {
        Self { address, payment_address: address, payee_id: None, agent_key: None }
    }

    /// Sets a different `aud` and `nonce` for an AP2 payment chain that is addressed to another party, such as a
    /// credential provider. If `nonce` is `None`, it is not checked.
    #[must_use]
    pub fn payment_addressed_to(self, audience: &'a str, nonce: Option<&'a str>) -> Self {
        let nonce = nonce.map_or(Nonce::Unknown, Nonce::Given);
        Self { payment_address: Address { audiences: [audience; 2], nonce }, ..self }
    }

    /// Sets the id that an AP2 payment's payee must have. The default is the checkout's `merchant.id`.
    #[must_use]
    pub fn payee(self, id: &'a str) -> Self {
        Self { payee_id: Some(id), ..self }
    }

    /// Sets the thumbprint of the key that signed the request's envelope. A mandate that names an agent's key must
    /// then name this one.
    #[must_use]
    pub fn called_by(self, agent_key: Option<Digest>) -> Self {
        Self { agent_key, ..self }
    }
}
