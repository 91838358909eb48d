//! A seller's signed quote.

use crate::ap2::Checkout;
use crate::jose::{Error, Jws};
use crate::spiffe::Seller;

/// The `typ` in the JWT header of a seller's signed quote.
pub const TYPE: &str = "quote+jwt";

/// Checks that `seller` signed the quote and is its `iss`, and returns the checkout that it offers.
///
/// A valid signature does not show that the quote is for what was asked, so compare its items and its total too.
pub fn verify(quote_jws: &str, seller: &Seller) -> Result<Checkout, Error> {
    let claims = Jws::open(quote_jws, TYPE, &seller.key)?;
    if claims.get("iss").is_none_or(|iss| *iss != *seller.url) {
        return Err(Error::new("the quote's iss is not the seller that the SVID names"));
    }
    Checkout::from_own_records(quote_jws).map_err(|error| Error(error.to_string()))
}
