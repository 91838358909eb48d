//! Recognising a checkout that this seller signed, when it comes back inside a mandate.

use serde_json::Value;

use crate::ap2::Checkout;
use crate::jose::{Digest, Jws, PublicKey};
use crate::seller::{Code, Refusal, Seller};
use crate::store;

impl Seller {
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
            None if jws
                .claims()
                .is_ok_and(|claims| Value::from(claims)["ap2"]["merchant_authorization"].is_string()) =>
            {
                Err(invalid("its checkout_jwt is not signed by this seller".into()))
            }
            None => Err(missing()),
        }
    }

    /// The key of any instance, past or present.
    async fn instance_key(&self, kid: &str) -> store::Result<Option<PublicKey>> {
        let instance = self.instance();
        if kid == instance.key.kid() {
            return Ok(Some(instance.key.public().clone()));
        }
        let Some(kid) = Digest::parse(kid) else { return Ok(None) };
        let document = self.store.read(move |db| db.signer(kid)).await?;
        Ok(document.map(|document| PublicKey::from_jwk(&document.public_jwk)).transpose()?)
    }
}
