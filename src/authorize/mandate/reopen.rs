use super::{Ap2Mandate, JwsMandate, Mandate, OperatorToken};
use crate::ap2::{Pair, Side, UnverifiedChain};
use crate::jose::Jws;
use crate::model::{Code, Refusal, Signed, SignedAuthorization};

/// Check 5 again, under the keys that were kept.
pub(crate) fn reopen(evidence: &SignedAuthorization) -> Result<Box<dyn Mandate>, Refusal> {
    Ok(match evidence {
        SignedAuthorization::Ap2 { checkout, payment } => Box::new(Ap2Mandate(Pair {
            checkout: UnverifiedChain::parse(Side::Checkout, &checkout.text)?.verify(&checkout.key)?,
            payment: UnverifiedChain::parse(Side::Payment, &payment.text)?.verify(&payment.key)?,
        })),
        SignedAuthorization::Jws { mandate } => Box::new(JwsMandate::read(&verified(mandate)?)?),
        SignedAuthorization::Platform { platform } => Box::new(platform.clone()),
        SignedAuthorization::Person { person } => Box::new(person.clone()),
        SignedAuthorization::Token { token } => Box::new(OperatorToken::read(&verified(token)?)?),
    })
}

fn verified(signed: &Signed) -> Result<Jws<'_>, Refusal> {
    let jws = Jws::parse(&signed.text).and_then(|jws| jws.verify(&signed.key).map(|()| jws));
    jws.map_err(|error| Code::MandateInvalid.because(format!("The token is refused: {error}.")))
}
