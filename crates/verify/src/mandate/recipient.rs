//! Whom a mandate must be addressed to.

use crate::jose::Digest;

/// The seller that a mandate must be addressed to, and the agent that must present it.
#[derive(Clone, Copy, Debug)]
pub struct Recipient<'a> {
    pub(crate) address: Address<'a>,
    /// The `aud` and nonce expected in an AP2 payment mandate chain. Equal to `address` unless that chain is addressed
    /// to another party, such as the provider of the buyer's payment credentials.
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
    /// Creates a recipient that requires this `aud` and `nonce` in the last JWT that the agent signed in each AP2
    /// mandate chain. Neither is checked for a chain in which the agent signed nothing.
    pub fn new(audience: &'a str, nonce: &'a str) -> Self {
        Self::at(Address { audiences: [audience; 2], nonce: Nonce::Given(nonce) })
    }

    /// Creates the recipient for a Counterfoil seller: a mandate's `aud` may be the seller's public URL or merchant id,
    /// and its nonce must be the checkout's id.
    pub fn seller(public_url: &'a str, merchant_id: &'a str) -> Self {
        Self::at(Address { audiences: [public_url, merchant_id], nonce: Nonce::CheckoutId })
    }

    fn at(address: Address<'a>) -> Self {
        Self { address, payment_address: address, payee_id: None, agent_key: None }
    }

    /// Sets the `aud` and `nonce` to expect in an AP2 payment mandate chain that is addressed to a party other than the
    /// seller, such as the provider of the buyer's payment credentials. If `nonce` is `None`, it is not checked.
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

    /// Sets the thumbprint of the key that signed the agent's request. A mandate that names an agent's key must then
    /// name this one.
    #[must_use]
    pub fn called_by(self, agent_key: Option<Digest>) -> Self {
        Self { agent_key, ..self }
    }
}
