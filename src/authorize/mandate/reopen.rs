use super::{Ap2Mandate, JwsMandate, Mandate, OperatorToken};
use crate::jose::{Digest, Jws};
use crate::model::{Code, Refusal, Signed, SignedAuthorization};

/// Check 5 again, under the keys that were kept. `caller_key` is the one that the ledger has as signing the call.
pub(crate) fn reopen(
    evidence: &SignedAuthorization,
    caller_key: Option<Digest>,
) -> Result<Box<dyn Mandate>, Refusal> {
    Ok(match evidence {
        SignedAuthorization::Ap2(ap2) => Box::new(Ap2Mandate::reopen(ap2, caller_key)?),
        SignedAuthorization::Jws { mandate } => Box::new(JwsMandate::read(&verified(mandate)?)?),
        SignedAuthorization::Platform { platform } => Box::new(platform.clone()),
        SignedAuthorization::Person { person } => Box::new(person.clone()),
        SignedAuthorization::Token { token } => {
            Box::new(OperatorToken::read(&verified(token)?, token.key.clone())?)
        }
    })
}

fn verified(signed: &Signed) -> Result<Jws<'_>, Refusal> {
    let jws = Jws::parse(&signed.text).and_then(|jws| jws.verify(&signed.key).map(|()| jws));
    jws.map_err(|error| Code::MandateInvalid.because(format!("The token is refused: {error}.")))
}
