//! Holds a running seller's current keys, so that they can be replaced without a restart.

use std::sync::Arc;

use arc_swap::ArcSwap;

use super::identity::{Identity, Instance};

/// The keys that a running seller signs with.
pub(crate) struct Keyring {
    shared: ArcSwap<Identity>,
    instance: ArcSwap<Instance>,
}

impl Keyring {
    pub fn new(shared: Identity, instance: Instance) -> Self {
        Self { shared: ArcSwap::from_pointee(shared), instance: ArcSwap::from_pointee(instance) }
    }

    /// Returns the current private keys that all of the seller's server instances share. The value changes when any key
    /// is rotated or revoked.
    pub fn shared(&self) -> Arc<Identity> {
        self.shared.load_full()
    }

    pub fn take_up_shared(&self, identity: Arc<Identity>) {
        self.shared.store(identity);
    }

    /// Returns this server instance's current signing key, with the identity token (SVID) that certifies it. The value
    /// changes when the key is rotated or the token is renewed.
    pub fn instance(&self) -> Arc<Instance> {
        self.instance.load_full()
    }

    pub fn take_up(&self, instance: Arc<Instance>) {
        self.instance.store(instance);
    }
}
