//! Verifying that the checkout inside an AP2 mandate was signed by this seller.

use counterfoil_verify::ap2::Checkout;
use counterfoil_verify::jose::{Digest, Jws, PublicKey};
use serde::Deserialize;

use super::Shop;
use crate::model::{Code, Refusal};
use crate::store;

/// A checkout's JSON payload with the merchant's signature embedded in `ap2.merchant_authorization`. It is parsed only
/// to choose a helpful error message, so the signature is not verified.
#[derive(Deserialize)]
struct Nested {
    ap2: Authorized,
}

#[derive(Deserialize)]
struct Authorized {
    merchant_authorization: String,
}

fn is_nested(jws: &Jws) -> bool {
    serde_json::from_slice(&jws.payload).is_ok_and(|Nested { ap2 }| !ap2.merchant_authorization.is_empty())
}

impl Shop {
    pub(super) async fn own_checkout(&self, jwt: &str) -> Result<Checkout, Refusal> {
        let missing = || {
            Code::MerchantAuthorizationMissing
                .because("The checkout in the mandate has no signature from this seller.")
        };
        let jws = Jws::parse(jwt).map_err(|_| missing())?;
        let invalid = |why: String| {
            Code::MerchantAuthorizationInvalid.because(format!("The mandate is refused, for {why}."))
        };
        match self.instance_key(jws.kid().unwrap_or_default()).await? {
            Some(key) => Checkout::from_ucp(jwt, &key).map_err(|error| invalid(error.to_string())),
            None if is_nested(&jws) => Err(invalid("its checkout_jwt is not signed by this seller; use the checkout's ap2.checkout_jwt, or merchant_authorization with its payload put back".into())),
            None => Err(missing()),
        }
    }

    /// Returns the public signing key with id `kid`, if it belongs to a current or past server instance of this seller
    /// and has not been revoked.
    async fn instance_key(&self, kid: &str) -> store::Result<Option<PublicKey>> {
        let instance = self.keyring.instance();
        if kid == instance.key.kid() {
            return Ok(Some(instance.key.public().clone()));
        }
        let Some(kid) = Digest::parse(kid) else { return Ok(None) };
        let document = self.store.read(move |db| db.unrevoked_signer(kid)).await?;
        Ok(document.map(|document| PublicKey::from_jwk(&document.public_jwk)).transpose()?)
    }
}
